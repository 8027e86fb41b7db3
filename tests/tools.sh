# shellcheck shell=bash
# Sourced by the other scripts. Installs pinned test runners into .tools, once, and puts them on PATH.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
tools=$root/.tools
mkdir -p "$tools"
export PATH="$tools/python/bin:$tools/bin:$PATH"

# Runs the command unless it has already succeeded for the same pins.
once() {
    local stamp=$tools/$1.done pins=$2
    shift 2
    [[ -f $stamp && $(<"$stamp") == "$pins" ]] && return
    echo "Installing $(basename "$stamp" .done) into .tools" >&2
    "$@"
    echo "$pins" >"$stamp"
}

install_python() {
    # Debian's own Python is built with optimisations that make pytest start a third sooner.
    local python=/usr/bin/python3.11
    "$python" -c 'import ensurepip' 2>/dev/null || python=python3
    "$python" -m venv --clear "$tools/$1"
    "$tools/$1/bin/pip" install --quiet --disable-pip-version-check --requirement "$root/tests/runners/$1/requirements.txt"
    # pytest rewrites its plugins at each start unless it once stored the result, and the tests forbid storing it.
    PYTHONDONTWRITEBYTECODE='' "$tools/$1/bin/python" -m pytest --help >/dev/null
}

# The set is swapped in whole, so that an install that fails leaves the old one.
install_node() {
    mkdir -p "$tools/$1.new"
    cp "$root/tests/runners/$1"/package{,-lock}.json "$tools/$1.new"
    (cd "$tools/$1.new" && npm ci --silent --prefer-offline --no-audit --no-fund)
    rm -rf "${tools:?}/$1"
    mv "$tools/$1.new" "$tools/$1"
}

# Installs a folder of tests/runners, whose name starts with its language.
runner_set() {
    once "$1" "$(cat "$root/tests/runners/$1"/* | cksum)" "install_${1%%-*}" "$1"
}

install_conda() {
    rm -rf "$tools/conda"
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge "$@"
    # Only these programs are linked, so that the environment's own Python and JDK shadow nothing.
    mkdir -p "$tools/bin"
    ln -sf "$tools"/conda/bin/{gradle,cargo-nextest,cargo-llvm-cov,llvm-cov,llvm-profdata,actionlint,shellcheck,weed,bwrap} "$tools/conda/lib/dotnet/dotnet" "$tools/bin"
}

python_tools() {
    runner_set python
}

install_debian() {
    local as_root=(env DEBIAN_FRONTEND=noninteractive)
    [[ $EUID == 0 ]] || as_root=(sudo "${as_root[@]}")
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" apt-get install --yes -qq --no-install-recommends "$@" >/dev/null
}

# termverify needs a newer Python than the other runners.
install_termverify() {
    rm -rf "$tools/termverify"
    micromamba create --yes --quiet --prefix "$tools/termverify" --channel conda-forge python=3.12 pip
    "$tools/termverify/bin/pip" install --quiet --disable-pip-version-check --root-user-action=ignore "$@"
}

node_tools() {
    if command -v npm >/dev/null; then
        runner_set node
        runner_set node-current
    fi
}

system_tools() {
    local conda=(gradle=9.3.1 cargo-nextest=0.9.132 dotnet-sdk=10.0.401 cargo-llvm-cov=0.8.5 llvm-tools=22.1.2 actionlint=1.7.12 shellcheck
        seaweedfs=4.18 bubblewrap)
    local terminal=(termverify==0.1.1 mypy==1.18.2)
    if command -v micromamba >/dev/null; then
        once conda "${conda[*]}" install_conda "${conda[@]}"
        once termverify "${terminal[*]}" install_termverify "${terminal[@]}"
    fi
    # These go outside .tools, so only a CI machine gets them unasked.
    local debian=(chromium fonts-dejavu-core ruby ruby-minitest cmake ninja-build libgtest-dev)
    if [[ ${CI:-} == true ]] && ! dpkg --status "${debian[@]}" >/dev/null 2>&1; then
        install_debian "${debian[@]}"
    fi
}

# What cannot be installed is left out; the tests that need it say so. Installs mostly wait, so they run side by side.
all_tools() {
    local jobs=() job
    python_tools &
    jobs+=($!)
    runner_set python-plugins &
    jobs+=($!)
    node_tools &
    jobs+=($!)
    system_tools &
    jobs+=($!)
    for job in "${jobs[@]}"; do
        wait "$job"
    done
    if [[ -x $tools/bin/llvm-cov ]]; then
        export LLVM_COV=$tools/bin/llvm-cov LLVM_PROFDATA=$tools/bin/llvm-profdata
    fi
}

# These come as source only, and take minutes to compile.
compiled_tools() {
    once cargo-mutants 25.3.1 cargo install --quiet --debug --locked --root "$tools" cargo-mutants --version 25.3.1
    once testaruda 0.5.9 cargo install --quiet --debug --root "$tools" testaruda --version 0.5.9
}

# Makes a git repository of the example in the given folder.
copy_example() {
    mkdir -p "$1"
    cp -R "$root/docs/example/." "$1"
    git -C "$1" init --quiet --initial-branch=main
    git -C "$1" add --all
    git -C "$1" -c user.name=demo -c user.email=demo@example.com -c commit.gpgsign=false commit --quiet --message Start
}
