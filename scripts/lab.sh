# shellcheck shell=bash
# Sourced with the name of one of the lab's commands, and its flags.
# The engine runs as a package of its own, so that Home Assistant is never imported. Its folder
# comes last on the path, where the integration's modules hide no library. Starting BLAS threads,
# looking for garbage among the imported modules, and the helper process that guards tqdm's own lock
# would only take time.
OPENBLAS_NUM_THREADS=1 exec python -P -c '
import gc, sys, threading
gc.disable()
sys.path.append(sys.argv[1])
from importlib import import_module
main = import_module(f"engine.lab.{sys.argv[2]}.command").main
from tqdm import tqdm
tqdm.set_lock(threading.RLock())
gc.freeze()
gc.enable()
sys.exit(main(sys.argv[3:], tqdm))
' "$ROOT/custom_components/magpie" "$@"
