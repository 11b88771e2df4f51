#!/usr/bin/env bash
# Follows the manual as a new user would, under a real systemd, in a container that has only loopback and is thrown away.
#
#   sudo tests/deploy/rehearse.sh KIT DATA
#
# DATA has one subfolder of pictures for each of the grades A, B and C. It needs debootstrap and
# systemd-container. The bare Debian that it starts from is kept in $BARE for the next time.
set -euo pipefail

if [[ ${1:-} != --inside ]]; then
    bare=${BARE:-/var/tmp/station-bare}
    [[ -e $bare ]] || debootstrap --variant=minbase --include=systemd,dbus,python3 bookworm "$bare"
    here=$(mktemp -d -p /var/tmp)
    trap 'rm -rf "$here"' EXIT
    cp "$0" "$here/rehearse.sh"
    cat >"$here/rehearsal.service" <<'UNIT'
[Unit]
SuccessAction=exit
FailureAction=exit

[Service]
Type=oneshot
ExecStart=/bin/bash /rehearsal/rehearse.sh --inside
StandardOutput=tty
StandardError=tty
TTYPath=/dev/console
UNIT
    systemd-nspawn --quiet --directory="$bare" --volatile=overlay --private-network --register=no --keep-unit \
        --link-journal=no --console=read-only --machine=rehearsal --bind-ro="$here:/rehearsal" \
        --bind-ro="$here/rehearsal.service:/etc/systemd/system/rehearsal.service" \
        --bind-ro="$(realpath "$1"):/kit" --bind-ro="$(realpath "$2"):/tiles" \
        --boot systemd.unit=rehearsal.service systemd.show_status=no
    exit
fi

trap 'echo "FAILED at line $LINENO"; journalctl -u "station*" -n 15 --no-pager -o cat | cut -c1-300' ERR
C=(--config /etc/station/line1.toml)
step() { printf '\n== %s (%s s)\n' "$1" "$SECONDS"; }
until_true() { for _ in $(seq 240); do "$@" && return; sleep 0.25; done; false; }
property() { systemctl show --value -p "$1" station@line1; }
restarted() { [[ $(property MainPID) != "$1" && $(property ActiveState) == active ]]; }
logged() { journalctl -u station@line1 -o cat | grep "$1" >/dev/null; }
sorted() { station plc simulate "${C[@]}" --images "$1" --slabs "$2" --rate 200 --json; }

step "Install from the kit, and add a second station"
[[ $(ls /sys/class/net) == lo ]]
/kit/deploy/install.sh line1 --camera folder
/kit/deploy/install.sh line2 --camera emulator
sed -i 's/^port = 5020/port = 5021/' /etc/station/line2.toml
cd /srv/station/line1

step "Start both, and check"
time systemctl enable --now station@line1
systemctl start station@line2
station check "${C[@]}" && false # There is no PLC yet.
station plc simulate "${C[@]}" --rate 1 >/dev/null &
until_true logged '"state": "ready"'
station check "${C[@]}"
kill $!
wait

step "Collect"
echo 'a long password' | station user add engineer --role engineer "${C[@]}"
sorted /tiles 150 >collected.json
station log "${C[@]}" --all --json >log.json
systemctl status station@line1 --no-pager -n 0
systemctl stop station@line2

step "Review, with the data's own labels"
TOKEN=$(station user token engineer "${C[@]}") python3 - <<'PYTHON'
import json, os, urllib.request

def api(path, body=None):
    headers = {"Authorization": f"Bearer {os.environ['TOKEN']}", "Content-Type": "application/json"}
    data = body and json.dumps(body).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:8080/api/v1/{path}", data, headers)))

labels = {slab["slab"]: slab["label"] for slab in map(json.loads, open("collected.json"))}
rows = [row for row in map(json.loads, open("log.json")) if row["picture"]]
for grade in "ABC":
    slabs = [{"id": row["id"]} for row in rows if labels.get(row["slab"]) == grade]
    print(grade, len(api("reviews", {"slabs": slabs, "grade": grade})["reviews"]))
PYTHON

step "Export, train and install"
station data export "${C[@]}" --out data
station train data/slabs.csv --out models/first
station model install models/first "${C[@]}"

step "Sort"
sorted /tiles 190 | tail -n 40 | python3 -c '
import json, sys
graded = [slab for slab in map(json.loads, sys.stdin) if slab["lane"]]
right = sum(slab["lane"] == "-ABC".index(slab["label"]) for slab in graded)
print(f"{len(graded)} of 40 new tiles graded, {right} of them into the lane of their label")
sys.exit(len(graded) < 20)'

step "Reload"
pid=$(property MainPID)
systemctl reload station@line1
sleep 2
[[ $(property MainPID) == "$pid" ]]

step "The watchdog restarts a frozen station, and systemd a killed one"
kill -STOP "$pid"
until_true restarted "$pid"
logged "Watchdog timeout"
kill -KILL "$(pid=$(property MainPID) && echo "$pid" | tee /run/pid)"
until_true restarted "$(</run/pid)"

step "Back up, upgrade, stop"
systemctl is-active station-backup@line1.timer
systemctl start station-backup@line1
rows=$(station log "${C[@]}" --all --json | wc -l)
/kit/deploy/install.sh
systemctl is-active station@line1
systemctl stop station@line1
[[ $(property Result) == success ]]

step "Uninstall, lose the disk, and restore"
cp /var/backups/station/line1/*.zip /root/backup.zip
cd /
/kit/deploy/install.sh --uninstall
[[ -e /var/lib/station/line1/decisions.sqlite && ! -e /opt/station ]]
rm -r /etc/station /var/lib/station /srv/station /var/backups/station
userdel station
/kit/deploy/install.sh --restore /root/backup.zip
[[ $(station log "${C[@]}" --all --json | wc -l) == "$rows" ]]
sorted /tiles 10 | grep '"status": 1' >/dev/null
station model list "${C[@]}"
step "The rehearsal passed"
