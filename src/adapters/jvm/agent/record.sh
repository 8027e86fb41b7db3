# Compiles the agent with the project's own JDK, and runs the given command with the flags that load it.
here=${0%/*} bin=${JAVA_HOME:+$JAVA_HOME/bin/}

build_agent() {
    printf 'Premain-Class: java.tamiz.Agent\nBoot-Class-Path: agent.jar\nCan-Retransform-Classes: true\n' >"$here/manifest"
    "${bin}javac" -nowarn -source 8 -target 8 -d "$here" "$here"/*.java &&
        "${bin}jar" cfm "$here/agent.jar" "$here/manifest" -C "$here" java
}

recorded() {
    while IFS= read -r flag; do set -- "$@" "$flag"; done <"$here/flags"
    "$@"
}

if ! log=$(build_agent 2>&1); then
    printf 'Nothing is recorded, because the JDK could not compile the agent:\n%s\n' "$log"
    exec "$@"
fi
if [ ! -s "$here/report-folders" ]; then
    recorded "$@"
    exit
fi
# A plain run gives the verdict, so the reports of the recorded one are set aside.
recorded "$@" >/dev/null 2>&1
while IFS= read -r folder; do
    [ -d "$folder" ] && find "$folder" -name 'TEST-*.xml' -exec mv {} "$(mktemp -d "$here/recorded/XXXXXX")" \;
done <"$here/report-folders"
exec "$@"
