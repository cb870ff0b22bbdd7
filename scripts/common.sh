# shellcheck shell=bash
# Sourced by the other scripts.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "error: $*"
  exit 1
}

# Installs those of the named Debian packages that are missing.
install_packages() {
  if ! command -v apt-get >/dev/null; then
    say "This is not Debian or Ubuntu, so these must be installed already: $*"
    return
  fi
  local package missing=() sudo=()
  for package in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  [[ ${#missing[@]} -gt 0 ]] || return 0
  if [[ $EUID -ne 0 ]]; then
    command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
    sudo=(sudo)
  fi
  say "Installing ${missing[*]}"
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Prints a conda client's path, fetching micromamba from its makers if there is none.
conda_client() {
  command -v micromamba || command -v mamba || command -v conda || {
    local platform=linux-64
    [[ $(uname -m) != aarch64 ]] || platform=linux-aarch64
    if [[ ! -x $build/micromamba ]]; then
      install_packages curl ca-certificates
      mkdir -p "$build"
      curl -fsSL -o "$build/micromamba" \
        "https://github.com/mamba-org/micromamba-releases/releases/latest/download/micromamba-$platform" ||
        fail "cannot fetch micromamba. Put micromamba, mamba or conda on the PATH."
      chmod +x "$build/micromamba"
    fi
    echo "$build/micromamba"
  }
}

# conda_install PREFIX PACKAGE...
conda_install() {
  local client prefix=$1
  shift
  client=$(conda_client) || exit
  say "Installing $* from conda-forge into $prefix"
  "$client" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2
}

# The newest CUDA that the driver runs, such as 12.4; nothing without a GPU.
driver_cuda() {
  { nvidia-smi 2>/dev/null || true; } | sed -nE 's/.*CUDA( UMD)? Version *: *([0-9]+\.[0-9]+).*/\2/p' | head -n 1
}
