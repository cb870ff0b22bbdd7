# shellcheck shell=bash disable=SC2034
# The other scripts source this file and use its variables.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
build=$root/build
python_tools=$build/python-tools
package_folder=$root/build-package
wheel_folder=$root/build-wheel
arm_folder=$root/build-arm
oldest_glibc=2.28

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "error: $*"
  exit 1
}

# Prints the newest major version of CUDA that the driver runs, or nothing if there is no GPU.
driver_cuda_major() {
  { nvidia-smi 2>/dev/null || true; } | sed -nE 's/.*CUDA( UMD)? Version *: *([0-9]+)\.[0-9]+.*/\2/p' | head -n 1
}

# Prints an nvcc whose programs run on a driver for that major version of CUDA. Any minor version will do.
suitable_nvcc() {
  local nvcc major
  for nvcc in "$(command -v nvcc || true)" "${CUDA_HOME:-/usr/local/cuda}/bin/nvcc" "$build/cuda/bin/nvcc"; do
    [[ -x $nvcc ]] || continue
    major=$("$nvcc" --version | sed -nE 's/.*release ([0-9]+)\..*/\1/p')
    if ((major >= 12 && major <= $1)); then
      echo "$nvcc"
      return
    fi
  done
  return 1
}

# Builds in a folder that `scripts/setup package` or `scripts/setup wheel` has filled. Further arguments go to CMake.
build_with_tools_in() {
  local folder=$1 tools=$1/tools
  shift
  PATH=$tools/bin:$PATH
  # Flags from the user's environment are meant for another compiler.
  unset CFLAGS CPPFLAGS CXXFLAGS LDFLAGS NVCC_PREPEND_FLAGS
  cmake -S "$root" -B "$folder" -G Ninja --log-level=NOTICE -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=16 \
    -DCMAKE_CXX_COMPILER="$tools/bin/g++" -DCMAKE_CUDA_COMPILER="$tools/bin/nvcc" -DCMAKE_PREFIX_PATH="$tools" \
    -DCMAKE_IGNORE_PREFIX_PATH='/usr;/usr/local;/' -DCMAKE_SKIP_RPATH=ON -DCOMMROOF_TESTS=OFF \
    -DCOMMROOF_MPI_HEADERS="$folder/mpi" "$@"
  cmake --build "$folder" --parallel "$(nproc)"
}
