# Fills the man page from useq's own words, so that the two cannot differ.
# Usage: awk -f man.awk HELP SOURCES TEMPLATE, of `useq -h` and `useq list -f json sources`.

function roff(text) {
  gsub(/\\/, "\\e", text)
  gsub(/-/, "\\-", text)
  gsub(/'/, "\\(aq", text)
  gsub(/`/, "", text)
  return "\\&" text
}

function entry(term, meaning) {
  return ".TP\n\\fB" roff(term) "\\fR\n" (meaning == "" ? "" : roff(meaning) "\n")
}

FNR == 1 { file++ }

file == 1 && /^[A-Z].*:$/ {
  part = substr($0, 1, length($0) - 1)
  if (part != "Usage" && part != "Examples") {
    parts["options"] = parts["options"] ".SS " part "\n"
    part = "options"
  }
}

# A term, then two spaces and its meaning. A line that is further in goes on with the meaning.
file == 1 && /^  / {
  line = $0
  sub(/^ +/, "", line)
  if (/^    /)
    parts[part] = parts[part] roff(line) "\n"
  else if (match(line, /  +/))
    parts[part] = parts[part] entry(substr(line, 1, RSTART - 1), substr(line, RSTART + RLENGTH))
  else
    parts[part] = parts[part] entry(line, "")
}

# The name, and the first sentence of what it is.
file == 2 && match($0, /"name":"[^"]*"/) {
  name = substr($0, RSTART + 8, RLENGTH - 9)
  doc = substr($0, index($0, "\"doc\":\"") + 7)
  gsub(/\\n/, " ", doc)
  sub(/\.[ "].*/, ".", doc)
  parts["sources"] = parts["sources"] entry(name, doc)
}

file == 3 && $2 == "help:" { printf "%s", parts[$3]; next }
file == 3 { print }
