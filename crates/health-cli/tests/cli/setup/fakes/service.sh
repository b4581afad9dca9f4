# What the stand-ins for systemctl and launchctl share.
fakes=$HOME/fakes

is_running() {
    [ -e "$fakes/pid" ] && grep -qs '^State:.[^Z]' "/proc/$(cat "$fakes/pid")/status"
}

stop() {
    if is_running; then kill "$(cat "$fakes/pid")"; fi
    while is_running; do sleep 0.05; done
    rm -f "$fakes/pid"
}

# start FOLDER NAME=VALUE... PROGRAM ARG...
start() {
    cd "$1" && shift && : >"$fakes/log" || return
    env -i PATH=/usr/local/sbin:/opt/managers-own:/usr/bin:/bin "$@" >"$fakes/log" 2>&1 </dev/null &
    echo $! >"$fakes/pid"
    until grep -q Listening "$fakes/log"; do is_running && sleep 0.05 || return; done
}
