#!/usr/bin/env bash
# Installs, upgrades or removes station on Debian or Ubuntu. It can be run again at any time.
set -euo pipefail
umask 022

usage() {
    cat <<'TEXT'
sudo deploy/install.sh [NAME] [--camera KIND] [--cuda]
    Without a NAME, install or upgrade; the first station is then called line1. With one, set up a station of that
    name, and install only if that has not been done.
    KIND is basler (the default), genicam, folder or emulator. --cuda adds CUDA's libraries.
sudo deploy/install.sh --restore BACKUP
    Install, put a station back from its backup, and start it.
sudo deploy/install.sh --uninstall
    Remove the program. Configurations, records, models and backups stay.
deploy/install.sh --make-kit FOLDER [--cuda]
    Make a kit for a PC without a network. There, run FOLDER/deploy/install.sh as above.
PYTHON=PATH, after any sudo, names the Python to use. See docs/installing.md.
TEXT
}

fail() {
    echo "$*" >&2
    exit 2
}

source=$(cd "$(dirname "$0")/.." && pwd)
lock=$source/deploy/constraints.txt
# As in .python-version. That file is hidden, so a kit would lose it when its files are copied.
version=3.14
python=${PYTHON:-python$version}
units=("station@.service" "station-backup@.service" "station-backup@.timer" station.slice)
action=install name="" camera=basler extra="" argument=""

while (($#)); do
    case $1 in
    --restore | --make-kit | --camera)
        (($# > 1)) || fail "$1 needs a value. See --help."
        if [[ $1 == --camera ]]; then camera=$2; else action=${1#--} argument=$(realpath -m -- "$2"); fi
        shift
        ;;
    --uninstall) action=uninstall ;;
    --cuda) extra="[cuda]" ;;
    -h | --help) usage && exit ;;
    -*) fail "There is no option $1. See --help." ;;
    *) name=$1 ;;
    esac
    shift
done
[[ $name =~ ^([A-Za-z0-9][A-Za-z0-9_-]{0,31})?$ ]] || fail "A name may have up to 32 letters a to z, digits, - and _."
[[ $camera =~ ^(basler|genicam|folder|emulator)$ ]] || fail "--camera takes basler, genicam, folder or emulator."
[[ $action != restore || -f $argument ]] || fail "There is no file $argument. Check the backup's path."
[[ $action == make-kit || $EUID == 0 ]] || fail "Run this with sudo."

need_python() {
    [[ $("$python" --version 2>/dev/null) == "Python $version."* ]] ||
        fail "station needs Python $version, and $python is not that. See 'Python' in docs/installing.md."
    prefix=$("$python" -c 'import sys; print(sys.base_prefix)')
}

# Any other Python is copied, since it may be removed, or lie in a home that the service's user cannot reach.
is_systems_python() {
    [[ $prefix == /usr || $prefix == /usr/local ]]
}

pack_python() {
    tar --create --directory "$prefix" --exclude 'lib/python*/site-packages/*' "$@" bin lib
}

unpack_python() {
    mkdir "$release/python"
    tar --extract --no-same-owner --directory "$release/python" "$@"
    python=$release/python/bin/python$version
}

need_venv() {
    "$python" -c 'import ensurepip' 2>/dev/null && return
    [[ $EUID == 0 ]] || fail "Python cannot make environments. Run: sudo apt-get install python$version-venv"
    apt-get update -qq && apt-get install -qq "python$version-venv"
}

systemd_runs() {
    [[ -d /run/systemd/system ]]
}

stations() {
    local config
    for config in /etc/station/*.toml; do
        [[ -e $config ]] && basename "$config" .toml
    done
    true
}

export_backbones() (
    echo "Fetching torch, to export the backbones for training. It is removed afterwards."
    tools=$(mktemp -d -p /var/tmp)
    trap 'rm -rf "$tools"' EXIT
    "$python" -m venv "$tools" &&
        "$tools/bin/pip" install --quiet --constraint "$lock" "${source}[train]" &&
        "$tools/bin/station" backbones --out "$1"
)

make_kit() {
    local kit=$argument
    [[ -z $(ls -A "$kit" 2>/dev/null) ]] || fail "$kit is not empty. Give a new folder."
    need_python
    need_venv
    scratch=$(mktemp -d -p /var/tmp)
    trap 'rm -rf "$scratch"' EXIT
    "$python" -m venv "$scratch"
    echo "Fetching the wheels."
    "$scratch/bin/pip" wheel --quiet --constraint "$lock" --wheel-dir "$kit/wheels" pip "$source$extra"
    export_backbones "$kit/backbones"
    cp -r "$source"/{deploy,systemd,docs,README.md,CHANGELOG.md} "$kit"
    # In one file, because a USB stick may keep neither links nor permissions.
    is_systems_python || pack_python --gzip --file "$kit/python.tar.gz"
    echo "$extra" >"$kit/extra.txt"
    uname -m >"$kit/platform.txt"
    # Last, so that a kit which was cut short, here or on its way, is refused.
    (cd "$kit" && find . -type f -print0 | xargs -0 sha256sum >"$scratch/sums" && mv "$scratch/sums" SHA256SUMS)
    echo "The kit for $(uname -m) is in $kit ($(du -sh "$kit" | cut -f1))."
}

# Into a folder of its own, so that a failure leaves the running release as it is.
install_release() {
    mkdir -p /opt/station/releases
    release=$(mktemp -d "/opt/station/releases/$(date -u +%Y%m%dT%H%M%SZ)-XXX")
    trap 'rm -rf "$release"' EXIT
    chmod 755 "$release"
    [[ -e /opt/station/venv/cuda ]] && extra="[cuda]"
    if [[ -d $source/wheels ]]; then
        (cd "$source" && sha256sum --quiet --check SHA256SUMS) || fail "The kit is damaged. Copy it again."
        [[ $(<"$source/platform.txt") == "$(uname -m)" ]] ||
            fail "The kit is for $(<"$source/platform.txt"), but this is $(uname -m). Make it on the same system."
        [[ -z $extra || -n $(<"$source/extra.txt") ]] || fail "This PC uses CUDA, and the kit has none. Make it with --cuda."
        extra=$(<"$source/extra.txt")
        if [[ -e $source/python.tar.gz ]]; then unpack_python --file "$source/python.tar.gz"; else need_python; fi
        # A bare Debian has no pip, but pip runs from its own wheel.
        "$python" -m venv --without-pip "$release"
        "$release/bin/python" "$(echo "$source"/wheels/pip-*.whl)/pip" --isolated install --quiet \
            --no-index --find-links "$source/wheels" "station$extra"
        cp -r "$source/backbones" "$release"
    else
        need_python
        need_venv
        is_systems_python || unpack_python --file <(pack_python)
        "$python" -m venv "$release"
        "$release/bin/pip" install --quiet --constraint "$lock" "$source$extra"
        if [[ -d /opt/station/venv/backbones ]]; then
            cp -r /opt/station/venv/backbones "$release"
        elif ! export_backbones "$release/backbones"; then
            rm -rf "$release/backbones"
            echo "The station will sort, but not train a first model. For that, run this again with a way to huggingface.co." >&2
        fi
    fi
    [[ -n $extra ]] && touch "$release/cuda"
    chmod -R a+rX "$release"
    local each
    for each in $(stations); do
        if systemd_runs && systemctl --quiet is-active "station@$each"; then
            "$release/bin/station" plc map --config "/etc/station/$each.toml" >/dev/null ||
                fail "Nothing was changed. CHANGELOG.md says what an upgrade needs."
        fi
    done
    "$release/bin/python" -c 'import station.line.service'
    trap - EXIT

    local before old
    before=$(readlink /opt/station/venv || true)
    ln -sfn "$release" /opt/station/venv.new
    mv -T /opt/station/venv.new /opt/station/venv
    for old in /opt/station/releases/*; do
        [[ $old == "$release" || $old == "$before" ]] || rm -rf "$old"
    done
}

install_system_files() {
    id station &>/dev/null || useradd --system --user-group --home-dir /var/lib/station --shell /usr/sbin/nologin station
    local group unit
    groupadd --force --system station-files
    usermod --append --groups station-files station
    for group in dialout plugdev video; do
        groupadd --force --system "$group"
        usermod --append --groups "$group" station
    done
    install -d /etc/station /etc/udev/rules.d /var/backups/station /srv/station
    install -d -o station -g station -m 750 /var/lib/station
    install -m 755 "$source/deploy/station" /usr/local/bin/station
    install -m 644 "$source/deploy/69-station-cameras.rules" /etc/udev/rules.d
    for unit in "${units[@]}"; do
        install -m 644 "$source/systemd/$unit" /etc/systemd/system
    done
    if [[ -S /run/udev/control ]]; then
        udevadm control --reload
        udevadm trigger --subsystem-match=usb
    fi
    if systemd_runs; then
        systemctl daemon-reload
    fi
}

set_up_station() {
    local config=/etc/station/$name.toml port=8080
    # A group of its own, since the group station opens the records and the users too.
    install -d -o station -g station-files -m 2775 "/srv/station/$name"{,/models,/incoming}
    install -d -o station -g station -m 770 "/var/lib/station/$name" "/var/backups/station/$name"
    if [[ ! -e $config ]]; then
        local model=()
        if [[ $camera == emulator ]]; then
            # A copy, since this release's own goes with the release.
            model=(--model "/srv/station/$name/models/demo")
            cp -rT /opt/station/venv/lib/python*/site-packages/station/shipped/demo "${model[1]}"
        fi
        while grep -qsE "^port *= *$port\b" /etc/station/*.toml; do ((port++)); done
        /opt/station/venv/bin/station init --config "$config" --camera "$camera" --port "$port" \
            --state-dir "/var/lib/station/$name" --incoming "/srv/station/$name/incoming" \
            --backups "/var/backups/station/$name" "${model[@]}" >/dev/null
    fi
    systemctl --quiet enable "station-backup@$name.timer"
    if systemd_runs; then systemctl start "station-backup@$name.timer"; fi
}

restore() {
    local restored
    mapfile -t restored < <(/opt/station/venv/bin/station restore "$argument" --yes --json |
        /opt/station/venv/bin/python -c 'import json, sys; [print(r["config"], *r["restored"], sep="\n") for r in map(json.loads, sys.stdin)]')
    ((${#restored[@]})) || fail "Nothing was restored."
    name=$(basename "${restored[0]}" .toml)
    [[ ${restored[0]} == "/etc/station/$name.toml" ]] || fail "Restored, but systemd runs only those in /etc/station."
    local place
    for place in "${restored[@]}"; do
        [[ $place == "${restored[0]}" ]] || chown -R --no-dereference station:station "$place"
    done
    chmod 644 "${restored[0]}"
    set_up_station
    systemctl --quiet enable "station@$name"
    if systemd_runs; then systemctl start "station@$name"; fi
    echo "$name is restored. Check it with: sudo station check --config ${restored[0]}"
}

uninstall() {
    local each unit
    for each in $(stations); do
        if systemd_runs; then systemctl stop "station@$each" "station-backup@$each".{timer,service} || true; fi
        systemctl --quiet disable "station@$each" "station-backup@$each.timer" || true
    done
    for unit in "${units[@]}"; do
        rm -f "/etc/systemd/system/$unit"
    done
    rm -rf /opt/station /usr/local/bin/station /etc/udev/rules.d/69-station-cameras.rules
    if systemd_runs; then systemctl daemon-reload; fi
    echo "station is removed. Its user stays, and so do /etc/station, /var/lib/station, /srv/station and /var/backups/station."
}

case $action in
make-kit) make_kit ;;
uninstall) uninstall ;;
restore)
    [[ -e /opt/station/venv ]] || install_release
    install_system_files
    restore
    ;;
install)
    # To add a station must not stop the others.
    [[ -n $name && -e /opt/station/venv && -z $extra ]] || install_release
    install_system_files
    if [[ -n ${release:-} ]] && systemd_runs; then systemctl try-restart 'station@*.service'; fi
    [[ -n $name || -n $(stations) ]] || name=line1
    if [[ -n $name ]]; then
        set_up_station
        echo "Installed. Next:"
        echo "  sudo nano /etc/station/$name.toml"
        echo "  sudo station check --config /etc/station/$name.toml"
        echo "  sudo systemctl enable --now station@$name"
    else
        for name in $(stations); do
            set_up_station
            systemctl --quiet is-enabled "station@$name" || echo "Start $name with: sudo systemctl enable --now station@$name"
        done
        echo "Installed. The stations that were running have restarted."
    fi
    ;;
esac
