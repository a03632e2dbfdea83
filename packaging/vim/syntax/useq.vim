" Syntax of useq programs. Subjects and functions are known by their place, not by name, so a
" user's own sources and macros look like the rest. Of two matches at one place, the later wins.
if exists('b:current_syntax')
  finish
endif

syntax match useqFunction /\<\h\w*\ze\s*(/
syntax match useqMeasure /\<\%(count\|rate\|sum\|avg\|min\|max\|stats\|l\=hist\|heatmap\|explain\)\ze\s*(/
syntax match useqMeasure /\<\%(p50\|p90\|p95\|p99\|p999\|quantile\|trace\|use\)\ze\s*(/
syntax match useqMeasure /\%(\.\|->\)\@2<!\<\%(utilization\|saturation\|errors\)\>/
syntax match useqClause /\%(\.\|->\)\@2<!\<\%(by\|where\|top\|every\|as\|worse\)\>/
syntax match useqBuiltin /\.\@1<!\<\%(pid\|tid\|ppid\|uid\|gid\|comm\|cgroup\|container\|pod\|unit\|cpid\|nsecs\|now\)\>/
syntax match useqBuiltin /\.\@1<!\<\%(elapsed\|curtask\|args\|arg\d\+\|retval\|[ku]\=stack\|self\)\>/
syntax match useqType /\<\%(u\=int\%(8\|16\|32\|64\)\=\|bool\|string\|duration\|size\)\>/
syntax keyword useqStatement if else while for unroll break continue return let comptime
syntax keyword useqStatement sizeof offsetof typeof emit
syntax keyword useqStructure struct union enum typedef
syntax keyword useqBoolean true false

syntax match useqMap /@\w*/
syntax match useqVariable /\$\%(\w\+\|#\)/
syntax match useqNumber /\<0x[[:xdigit:]_]\+\>/
syntax match useqNumber /\<\d[0-9_]*\%(\.\d\+\)\=\%(e\d\+\)\=\%(%\w\@!\|\%([nuµm]\=s\|[mhd]\|[KMGT]iB\|[kMGT]\=B\)\=\>\)/

" A subject ends with a colon, or has one in it, or stands before a block or its predicate.
syntax match useqSubject /\%(^\s*\|\<check\s\+\|;\s*\)\@20<=\h[[:alnum:]_.]*:\%([^[:space:](){},]*:\)\=/
syntax match useqSubject /^\s*\zs\h[[:alnum:]_.]*\%(:[^[:space:](){},]*\)\=\ze\%(\s*{\|\s\+\/[^/*]\)/
syntax match useqSubject /^\s*\zs\h[[:alnum:]_.]*:[^[:space:](){},]\+\ze\s*\%(,\|$\)/
syntax match useqItem /^\s*\zs\%(check\|param\|source\|field\|macro\|import\)\ze\s/
syntax match useqItem /^\s*\zsconfig\ze\s*=/

syntax match useqEscape /\\\%(x\x\x\|.\)\|%[-0-9.l]*[a-zA-Z%]/ contained
syntax region useqString start=/"/ skip=/\\./ end=/"/ oneline contains=useqEscape
syntax match useqPreProc /^\s*#\s*\%(include\|define\|undef\|ifn\=def\|if\|else\|endif\)\>/
syntax match useqComment /\%^#!.*/
syntax match useqComment /\/\/.*/ contains=@Spell
syntax match useqDoc /\/\/\/.*/ contains=@Spell
syntax region useqComment start=/\/\*/ end=/\*\// contains=@Spell
syntax sync ccomment useqComment

highlight default link useqBoolean Boolean
highlight default link useqBuiltin Constant
highlight default link useqClause Keyword
highlight default link useqComment Comment
highlight default link useqDoc SpecialComment
highlight default link useqEscape SpecialChar
highlight default link useqFunction Function
highlight default link useqItem Statement
highlight default link useqMap Identifier
highlight default link useqMeasure Special
highlight default link useqNumber Number
highlight default link useqPreProc PreProc
highlight default link useqStatement Statement
highlight default link useqString String
highlight default link useqStructure Structure
highlight default link useqSubject PreProc
highlight default link useqType Type
highlight default link useqVariable Identifier

let b:current_syntax = 'useq'
