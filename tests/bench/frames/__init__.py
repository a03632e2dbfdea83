"""Whether the frames of real programs are whole and right, and what they cost."""

from frames import go, java, python

CASES = {"gunicorn": python.figures, "javac": java.figures, "Prometheus": go.figures}
