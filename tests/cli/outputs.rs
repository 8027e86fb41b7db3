//! Names from a repository stay text in every output.

use crate::python::PYTEST;
use crate::support::{PASSING, Repo};

const NAME: &str = "test_\"q'<b>&]]>\x1b[31m\n::error::x ##[error]|`,%0A.py";
const NOISY: &str =
    "def test_noisy():\n    print('::error::forged\\n```\\n</testcase>\\x00\\x1b]0;title\\x07')\n    assert False\n";

#[test]
fn hostile_names_and_output_stay_text() {
    needs!(PYTEST);
    let repo = Repo::new(&[(NAME, NOISY), ("test_ok.py", PASSING)]);
    let summary = repo.path("target/summary.md").display().to_string();
    let run = repo
        .tamiz_with(
            &[("GITHUB_STEP_SUMMARY", &summary)],
            "run --all -v --github --junit target/junit.xml -o target/run.json",
        )
        .exits(1);

    let others =
        ["select -v", "select --list tests", "stats", "select --json"].map(|args| repo.tamiz(args).exits(0).stdout);
    let (markdown, xml) = (repo.read("target/summary.md"), repo.read("target/junit.xml"));
    let all = [&[run.stdout, run.stderr, markdown.clone(), xml.clone()], &others[..]].concat().concat();
    assert!(!all.contains(|c: char| c.is_control() && c != '\n') && !all.contains("##["));
    let commands: Vec<_> = all.lines().filter(|line| line.trim_start().starts_with("::")).collect();
    assert_eq!(commands.len(), 1, "{commands:?}");
    let (properties, _) = commands[0].strip_prefix("::error ").unwrap().split_once("::").unwrap();
    assert!(properties.split(',').count() == 2 && properties.contains("%250A"), "{properties}");

    assert!(
        markdown
            .lines()
            .filter(|line| !line.starts_with("    "))
            .all(|line| !line.contains('<') && !line.starts_with("```"))
    );
    let document = roxmltree::Document::parse(&xml).unwrap();
    let cases: Vec<_> = document.descendants().filter(|node| node.has_tag_name("testcase")).collect();
    assert_eq!((cases.len(), document.root_element().attribute("failures")), (2, Some("1")));
    assert!(cases[0].attribute("name").unwrap().starts_with("test_\"q'<b>&]]>"));

    let record: serde_json::Value = serde_json::from_str(&repo.read("target/run.json")).unwrap();
    assert_eq!(record["results"][0]["id"], format!("{NAME}::test_noisy"));
    assert_eq!(repo.tamiz("select --list files -z").stdout, format!("{NAME}\0"));
}

#[test]
fn an_incomplete_run_is_not_green_in_junit() {
    let repo = Repo::toy("crash-at-handshake", "");
    repo.tamiz("run --junit target/junit.xml").exits(3);
    assert!(repo.read("target/junit.xml").contains("errors=\"1\""));
}

#[test]
fn a_terminal_gets_live_progress_and_colour_unless_no_color_is_set() {
    let repo = Repo::toy("healthy", "");
    let on_terminal = |no_color: &str| {
        let mut command = repo.command(
            "python3",
            &format!("-c 'import pty, sys; pty.spawn(sys.argv[1:])' '{}' run --all", crate::support::TAMIZ),
        );
        crate::support::Done::of(command.env("TERM", "xterm").env("NO_COLOR", no_color)).says("[0/2]").stdout
    };
    assert!(on_terminal("").contains("\x1b[32m"));
    assert!(!on_terminal("1").contains("\x1b[32m"));
}

#[test]
fn an_old_output_does_not_survive_an_error() {
    let repo = Repo::toy("healthy", "");
    for command in
        ["select --base nope -o", "run --base nope -o", "run --plan nope --junit", "merge --plan nope --html"]
    {
        repo.write("target/old", "passed");
        repo.tamiz(&format!("{command} target/old")).exits(2);
        assert!(!repo.path("target/old").exists(), "{command}");
    }
    repo.write("target/input", "no plan");
    repo.tamiz("run --plan target/input -o target/input").exits(2);
    assert_eq!(repo.read("target/input"), "no plan");
}
