"""python -m trialscope"""

from trialscope._command import main

if __name__ == "__main__":
    main()
