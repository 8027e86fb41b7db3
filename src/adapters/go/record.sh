# `go test` starts each test program through this script, which runs it once for each test file that is to be recorded.
# A line of the plan has a package's folder, a test file, a pattern for its tests, a number, and whether the package also
# runs whole. That run then gives the verdict.
here=${0%/*} folder=$(pwd -P) status=0 runs_whole=true
tab=$(printf '\t')

record() {
    out=$here/$number
    # Go merges all counters that it finds in this folder.
    case "$*" in *-test.gocoverdir*) mkdir "$out" && set -- "$@" "-test.gocoverdir=$out" ;; esac
    sh "$here/trace.sh" "$out.trace" "$@" "-test.run=$pattern" "-test.coverprofile=$out.profile" "-test.testlogfile=$out.log" || return
    {
        printf '%s\n' "$test"
        # One block that did not run is enough to show that its file was linked.
        awk -F '[: ]' 'NR > 1 && (!known[$1]++ || $NF > 0) { print "block " $0 }' "$out.profile" &&
            sort -u "$out.log" && { [ ! -f "$out.trace" ] || { printf 'trace ' && cat "$out.trace"; }; }
    } >"$out.part" && mv "$out.part" "$here/recorded/$number.seen"
    rm -rf "$out" "$out.profile" "$out.log" "$out.trace"
}

grep -F "$folder$tab" "$here/plan" >"$here/plan.$$"
while IFS=$tab read -r package test pattern number also_runs_whole <&3; do
    [ "$package" = "$folder" ] || continue
    runs_whole=$also_runs_whole
    if "$also_runs_whole"; then record "$@" >/dev/null 2>&1 3<&-; else record "$@" 3<&- || status=$?; fi
done 3<"$here/plan.$$"
"$runs_whole" && exec "$@"
exit "$status"
