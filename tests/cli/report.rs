//! The HTML report, the Perfetto file and the graph.

use serde_json::{Value, json};

use crate::support::{Done, PASSING, Repo, column};

const BROWSE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/browse.mjs");
const MARKUP: &str = "</script><img src=x onerror=alert(1)><b>&amp;<!--";

/// What the page shows at first, and after each step.
fn browse(repo: &Repo, page: &str, steps: &str) -> Vec<Value> {
    let seen = Done::of(&mut repo.command("node", &format!("'{BROWSE}' {page} {steps}"))).exits(0).json();
    assert_eq!((&seen["errors"], &seen["requests"]), (&json!([]), &json!(1)));
    seen["views"].as_array().unwrap().clone()
}

#[track_caller]
fn shows(view: &Value, texts: &[&str]) {
    let shown = view["text"].as_str().unwrap();
    texts.iter().for_each(|text| assert!(shown.contains(text), "no `{text}` in:\n{shown:.3000}"));
}

#[test]
fn the_page_shows_a_huge_run_with_markup_as_text() {
    needs!("chromium --version", "test -d .tools/node/node_modules/playwright-core");
    let repo = Repo::with_cases(50_000, MARKUP, &format!("output {MARKUP}"));
    repo.tamiz("run -q").exits(1);
    repo.tamiz("report").exits(0).says(".tamiz/report.html");
    let steps =
        "click:#more fill:#search=49999 fill:#search= choose:#tag=failed click:#reasons click:#skipped click:#theme";
    let views = browse(&repo, ".tamiz/report.html", steps);
    shows(
        &views[0],
        &["1 failed, 49999 passed", &format!("::{MARKUP}0"), &format!("output {MARKUP}"), "200 of 50000", "foo runner"],
    );
    shows(&views[1], &["400 of 50000"]);
    shows(&views[2], &["1 of 1", &format!("{MARKUP}49999")]);
    shows(&views[4], &["1 of 1", &format!("{MARKUP}0")]);
    shows(&views[5], &["depends on src/many.foo"]);
    shows(&views[6], &["tests/other_test.foo"]);
    assert_ne!(views[7]["background"], views[0]["background"]);
    assert!(views.iter().all(|view| view["foreign"] == 0 && view["bars"].as_u64() > Some(4)));
}

#[test]
fn a_merge_is_reported_with_the_timeline_of_each_shard() {
    needs!("chromium --version", "test -d .tools/node/node_modules/playwright-core");
    let repo = Repo::toy("healthy", "");
    repo.tamiz("select --all -o target/plan").exits(0);
    for index in 1..=2 {
        repo.tamiz(&format!("run --plan target/plan --shard {index}/3 -o target/{index}")).exits(0);
    }
    repo.tamiz("merge --plan target/plan target/1 target/2 --html target/page.html").exits(3);
    shows(
        &browse(&repo, "target/page.html", "")[0],
        &["shard 3/3 is missing", "shard 1: foo runner", "shard 2: foo runner"],
    );
}

#[test]
fn the_last_estimate_is_drawn_as_a_chart() {
    needs!("chromium --version", "test -d .tools/node/node_modules/playwright-core");
    let repo = Repo::new(&[("test_a.py", PASSING)]);
    repo.write("<img src=x>.sketch", "");
    repo.git("add -A");
    repo.git(&format!("commit -q -m '{MARKUP}'"));
    repo.tamiz("estimate").exits(0);
    repo.tamiz("report").exits(0);
    let views = browse(&repo, ".tamiz/report.html", "click:summary");
    shows(&views[1], &["mean 100%", "<img src=x>.sketch", "[[rules]]"]);
    assert_eq!(views[1]["foreign"], 0);
}

#[test]
fn the_trace_file_has_rows_that_never_overlap() {
    let repo = Repo::toy("healthy", "");
    repo.tamiz("report").exits(2).says("use `tamiz run` first");
    repo.tamiz("run --all -o target/run").exits(0);
    repo.tamiz("report target/run -o target/page --perfetto target/trace").exits(0);
    let trace: Value = serde_json::from_str(&repo.read("target/trace")).unwrap();
    assert!(column(&trace["traceEvents"], "name").contains(&"run foo".into()));
    let slices: Vec<_> = trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X").collect();
    let number = |event: &Value, field: &str| event[field].as_u64().unwrap();
    for pair in slices.windows(2).filter(|pair| pair[0]["tid"] == pair[1]["tid"]) {
        assert!(number(pair[0], "ts") + number(pair[0], "dur") <= number(pair[1], "ts"));
    }
}

#[test]
fn the_graph_has_three_notations() {
    let repo =
        Repo::new(&[("a.py", ""), ("b.py", "import a\n"), ("test_\"<c>.py", "import b\ndef test_c(): assert b\n")]);
    let graph = |args: &str| repo.tamiz(&format!("graph --files a.py {args}")).exits(0);
    assert_eq!(
        graph("--json").json()["edges"],
        json!([{"from": "a.py", "to": "b.py"}, {"from": "b.py", "to": "test_\"<c>.py"}])
    );
    graph("").says(r#"n2 [label="test_\"<c>.py", style=rounded];"#).says("n0 -> n1;\n  n1 -> n2;");
    graph("--as mermaid").says(r#"n2(["test#95;#34;#60;c#62;.py"])"#).says("n1 --> n2");
}
