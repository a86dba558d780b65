import sys
from pathlib import Path

# As when run.py is the script. The workers of the gloo case inherit it.
sys.path.insert(0, str(Path(__file__).parent))
