#!/bin/sh
# Stands in for node, so that a test runner reports however it is started: npm, make or a script.
hooks=$(dirname "$0")
case "$NODE_OPTIONS" in
  *runners.cjs*) ;;
  *) export NODE_OPTIONS="--require \"$hooks/runners.cjs\" $NODE_OPTIONS" ;;
esac
case " $* " in
  *" --test "*) ;;
  *) exec "$GATEWRIGHT_NODE" "$@" ;;
esac
[ -n "$GATEWRIGHT_REPORTS" ] || exec "$GATEWRIGHT_NODE" "$@"

# Node wants a destination for every reporter, so ours take the place of any that were given.
is_value=
for argument do
  shift
  if [ -n "$is_value" ]; then is_value=; continue; fi
  case "$argument" in
    --test-reporter | --test-reporter-destination) is_value=1 ;;
    --test-reporter=* | --test-reporter-destination=*) ;;
    --test)
      set -- "$@" --test --test-reporter=spec --test-reporter-destination=stdout \
        "--test-reporter=$hooks/reporter.mjs" "--test-reporter-destination=$GATEWRIGHT_REPORTS/$$.json"
      ;;
    *) set -- "$@" "$argument" ;;
  esac
done
unset GATEWRIGHT_REPORTS
exec "$GATEWRIGHT_NODE" "$@"
