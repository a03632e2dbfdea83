"""Whether the frames of real programs are whole and right, and what they cost."""

from frames import go, java, node, python

CASES = {
    "gunicorn": python.figures,
    "javac": java.figures,
    "tsc": node.figures,
    "Prometheus": go.figures
}
