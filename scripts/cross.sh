# shellcheck shell=bash
# Cross builds, and the tools that they need. Source lib.sh first.
# shellcheck disable=SC2154

# need_conda_tool PACKAGE[=VERSION]...: from conda-forge, into a folder that is put first on PATH.
need_conda_tool() {
  local prefix=$tools/conda-${1//=/-} installer
  if [ ! -d "$prefix/conda-meta" ]; then
    installer=$(command -v micromamba || command -v mamba || command -v conda) ||
      die "$1 is missing. Install it, or micromamba to have it fetched from conda-forge"
    say "Installing $* into $prefix"
    "$installer" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$@" >&2
  fi
  PATH=$prefix/bin:$PATH
}

has_std() {
  compgen -G "$(rustc --print target-libdir --target "$1")/libstd-*.rlib" >/dev/null
}

# install_std TRIPLE: fails if there is no prebuilt standard library, and rustup cannot add one.
install_std() {
  has_std "$1" && return
  have rustup || return
  say "The standard library for $1 is missing. Asking rustup for it"
  rustup target add "$1" >&2 && has_std "$1"
}

# For compiling the standard library where no prebuilt one can be installed.
need_rust_source() {
  local version
  [ ! -d "$(rustc --print sysroot)/lib/rustlib/src/rust/library" ] || return 0
  version=$(rustc --version | cut -d' ' -f2)
  if [ ! -d "$tools/conda-rust-$version" ] && have rustup; then
    say "The standard library's source is missing. Asking rustup for it"
    rustup component add rust-src 2>/dev/null && return
  fi
  need_conda_tool "rust=$version" "rust-src=$version"
}

need_zig() {
  need_python_tools cargo-zigbuild==0.24.1 ziglang==0.15.2
}

triple_of() {
  case $1 in
    x86_64-linux | aarch64-linux) echo "${1%-linux}-unknown-linux-gnu" ;;
    x86_64-windows) echo x86_64-pc-windows-gnu ;;
    *) die "there is no platform $1" ;;
  esac
}

# cross_build PLATFORM PACKAGE: builds for size, and sets built to the folder that has the result.
cross_build() {
  local triple build unstable=() flags="--remap-path-prefix=$HOME=~"
  triple=$(triple_of "$1")
  # Built for size, curve25519's AVX2 code is not inlined, and takes 4 ms to check one signature.
  flags+=' --cfg curve25519_dalek_backend="serial"'
  if [ "$1" = x86_64-windows ]; then
    have x86_64-w64-mingw32-gcc ||
      install_packages "A C compiler for Windows" gcc-mingw-w64-x86-64-win32 mingw64-gcc mingw-w64-gcc mingw-w64
    build=(build --target "$triple")
  else
    # zig links against glibc 2.17, whatever this machine has. The agent aborts on a panic, so it
    # never reads unwind tables.
    need_zig
    build=(zigbuild --target "$triple.2.17")
    flags+=" -C force-unwind-tables=no"
  fi
  if ! install_std "$triple"; then
    say "Compiling the standard library for $triple from source, with Cargo's unstable build-std"
    need_rust_source
    unstable=(RUSTC_BOOTSTRAP=1)
    build+=('-Zbuild-std=std,panic_abort' -Zbuild-std-features=)
  fi
  env ${unstable[@]+"${unstable[@]}"} RUSTFLAGS="$flags" CARGO_TARGET_DIR="$target/cross" \
    cargo "${build[@]}" --locked --profile agent --package "$2"
  # shellcheck disable=SC2034
  built=$target/cross/$triple/agent
}
