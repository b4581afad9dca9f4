#!/bin/sh
# rustdoc's JSON output is unstable. Unlocking it here, and not for all of cargo, rebuilds nothing.
RUSTC_BOOTSTRAP=1 exec rustdoc "$@"
