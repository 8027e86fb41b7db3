# Cargo starts each test program through this script, which notes the functions that LLVM's coverage saw it enter.
here=${0%/*} program=$1
out=$here/${program##*/}
# A test may run Cargo itself.
unset RUSTC_WORKSPACE_WRAPPER
mkdir -p "$out"
LLVM_PROFILE_FILE=$out/%p-%m.profraw "$@" || exit
name=${program##*/}
{
    printf '%s %s\n' "$CARGO_PKG_NAME" "${name%-*}"
    "$LLVM_PROFDATA" merge -sparse -o "$out/merged" "$out"/*.profraw &&
        "$LLVM_COV" export -format=lcov -instr-profile="$out/merged" "$program" >"$out/lcov" &&
        grep -E '^(SF|FN|FNDA):' "$out/lcov"
} >"$out.part" 2>/dev/null && mv "$out.part" "$here/recorded/$name.seen"
rm -rf "$out"
