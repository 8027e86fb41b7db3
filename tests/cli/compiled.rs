//! Selection below the package in Go, Rust and on the JVM, by reading and after a real recorded run.

use crate::support::{Repo, outcomes};

/// The test files that one edit selects. It is taken back after that.
pub fn selected_by(repo: &Repo, path: &str, old: &str, new: &str, flags: &str) -> Vec<String> {
    let original = repo.read(path);
    repo.replace(path, old, new);
    let selected = repo.selected(flags);
    repo.write(path, &original);
    selected
}

#[test]
fn go_is_selected_by_definition_and_then_by_what_was_entered() {
    needs!("go version");
    let library = "package m\n\nconst limit = 1\n\nfunc a() int { return limit }\n\nfunc b() int { return 10 - 9 }\n\n\
        func Call(name string) int { return map[string]func() int{\"a\": a, \"b\": b}[name]() }\n\nfunc Other() int { return 3 - 2 }\n";
    let test = |name: &str, call: &str| {
        format!(
            "package m\n\nimport \"testing\"\n\nfunc Test{name}(t *testing.T) {{\n\tif {call} != 1 {{\n\t\tt.Fail()\n\t}}\n}}\n"
        )
    };
    let repo = Repo::new(&[
        ("go.mod", "module example.com/m\n\ngo 1.22\n"),
        ("m.go", library),
        ("a_test.go", &test("A", "Call(\"a\")")),
        ("b_test.go", &test("B", "Call(\"b\")")),
        ("other_test.go", &test("Other", "func() int { _ = handle; return Other() }()")),
        (
            "handle.go",
            "package m\n\ntype Item struct{ N int `json:\"n\"` }\n\ntype Request struct{ Item Item }\n\nfunc handle(Request) {}\n",
        ),
    ]);
    assert_eq!(selected_by(&repo, "m.go", "10 - 9", "2", ""), ["a_test.go", "b_test.go"]);
    assert_eq!(selected_by(&repo, "m.go", "3 - 2", "2", ""), ["other_test.go"]);
    repo.run("--all --record", 0);
    assert_eq!(selected_by(&repo, "m.go", "limit = 1", "limit = 2", ""), ["a_test.go"]);
    assert_eq!(selected_by(&repo, "handle.go", "json:", "yaml:", ""), ["other_test.go"], "reflection sees a signature");
    repo.replace("m.go", "10 - 9", "2");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed b_test.go::TestB"]);
    repo.replace("m.go", "func Other", "func Renamed");
    assert_eq!(outcomes(&repo.run("", 1)), ["failed a_test.go", "failed b_test.go", "failed other_test.go"]);
}

#[test]
fn rust_is_selected_by_target_and_then_by_what_was_entered() {
    needs!("llvm-cov --version");
    let library = "const LIMIT: u8 = 1;\npub fn a() -> u8 {\n    LIMIT\n}\npub fn b<T>(_: T) -> u8 {\n    10 - 9\n}\n\
        pub mod idle;\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn own() {\n        assert!(super::a() < 5);\n    }\n}\n";
    let test = |call: &str| format!("#[test]\nfn it() {{\n    assert_eq!(m::{call}, 1);\n}}\n");
    let repo = Repo::new(&[
        ("Cargo.toml", "[package]\nname = 'm'\nedition = '2021'\n[lib]\ndoctest = false\n"),
        (".gitignore", "Cargo.lock\n"),
        ("src/lib.rs", library),
        ("src/idle.rs", "pub fn idle() -> u8 {\n    7\n}\n"),
        ("tests/a.rs", &test("a()")),
        ("tests/b.rs", &test("b(())")),
    ]);
    assert_eq!(selected_by(&repo, "src/lib.rs", "< 5", "< 6", ""), ["src/lib.rs"]);
    assert_eq!(selected_by(&repo, "tests/b.rs", ", 1", ", 2", ""), ["tests/b.rs"]);
    let broken = [("LLVM_COV", "false"), ("LLVM_PROFDATA", "false")];
    repo.tamiz_with(&broken, "run --all --record").exits(0);
    assert_eq!(selected_by(&repo, "src/lib.rs", "10 - 9", "2", "").len(), 3);
    repo.run("--all --record", 0);
    assert_eq!(selected_by(&repo, "src/lib.rs", "u8 = 1", "u8 = 2", "").len(), 3);
    assert_eq!(selected_by(&repo, "src/lib.rs", "< 5", "< 6", ""), ["src/lib.rs"]);
    repo.replace("src/idle.rs", "    7", "    \"seven\"");
    assert!(repo.selected("").is_empty());
    repo.tamiz("run").exits(1).says("mismatched types");
    repo.git("checkout .");
    repo.replace("src/lib.rs", "10 - 9", "2");
    assert_eq!(outcomes(&repo.run("--record", 1)), ["passed src/lib.rs::tests::own", "failed tests/b.rs::it"]);
}

const MAIN: &str = "src/main/java/p";

fn java_test(name: &str, check: &str) -> (String, String) {
    let text = format!(
        "package p;\npublic class {name}Test {{\n  @org.junit.Test public void it() throws Exception {{\n    org.junit.Assert.assertTrue({check});\n  }}\n}}\n"
    );
    (format!("src/test/java/p/{name}Test.java"), text)
}

fn names(files: &[String]) -> String {
    Vec::from_iter(files.iter().filter_map(|file| file.rsplit('/').next()?.strip_suffix("Test.java"))).join(" ")
}

/// `FirstTest` and `LaterTest` share a cached rate, and `NameTest` uses another method of the same class.
pub fn add_rates(repo: &Repo, root: &str) {
    let rates = "package p;\npublic class Rates {\n  static Integer kept;\n  static int load() {\n    int sum = 0;\n    \
        for (int at = 0; at < 2; at++) switch (at) { case 0: sum += 1; break; default: sum += Limits.STEP; }\n    return sum;\n  }\n  \
        public static int rate() {\n    if (kept == null) kept = load();\n    return kept;\n  }\n  \
        public static String name() {\n    try { return new String(\"shop\".length() > 0 ? \"shop\" : \"\"); } catch (Error error) { return null; }\n  }\n}\n";
    repo.write(&format!("{root}/{MAIN}/Rates.java"), rates);
    repo.write(
        &format!("{root}/{MAIN}/Limits.java"),
        "package p;\npublic class Limits {\n  public static final int STEP = 2;\n}\n",
    );
    for (name, check) in
        [("First", "Rates.rate() > 0"), ("Later", "Rates.rate() == 3"), ("Name", "Rates.name().equals(\"shop\")")]
    {
        let (path, text) = java_test(name, check);
        repo.write(&format!("{root}/{path}"), &text);
    }
}

/// What the evidence of `add_rates` must say.
pub fn check_rates(repo: &Repo, root: &str) {
    let selected = |class: &str, old, new, flags| {
        names(&selected_by(repo, &format!("{root}/{MAIN}/{class}.java"), old, new, flags))
    };
    assert_eq!(selected("Rates", "sum = 0", "sum = 1", "--level name"), "First Later Name");
    assert_eq!(selected("Rates", "sum = 0", "sum = 1", ""), "First Later");
    assert_eq!(selected("Rates", "return null", "return \"\"", ""), "Name");
    assert!(selected("Limits", "= 2", "= 3", "").contains("Later"), "no test loads the class of an inlined constant");
}

#[test]
fn the_agent_records_each_class_beside_the_projects_own_arguments() {
    needs!("mvn --version");
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>p</groupId><artifactId>m</artifactId><version>1</version>
        <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
        <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version></dependency></dependencies>
        <build><plugins><plugin><artifactId>maven-surefire-plugin</artifactId><version>3.2.5</version>
        <configuration><argLine>-Down=yes</argLine></configuration></plugin></plugins></build></project>";
    let (path, text) = java_test(
        "Data",
        "System.getProperty(\"own\") != null && new java.io.FileInputStream(\"a\".concat(\"b\")).read() == '1'",
    );
    let repo = Repo::new(&[("pom.xml", pom), ("tamiz.toml", "inert = ['ab']"), ("ab", "1"), (&path, &text)]);
    add_rates(&repo, ".");
    repo.commit();
    assert_eq!(outcomes(&repo.run("--all --record", 0)).len(), 4);
    check_rates(&repo, ".");
    assert_eq!(names(&selected_by(&repo, "ab", "1", "2", "")), "Data");
}

#[test]
fn a_class_is_selected_however_a_test_can_get_at_it() {
    let plugin = format!("{MAIN}/Plugin.java");
    let selects = |check: &str, more: &[(&str, &str)]| {
        let [(path, text), (other, other_text)] = [java_test("Using", check), java_test("Other", "true")];
        let class = "package p;\npublic class Plugin implements Shape {\n  public static int size() { return 1; }\n}\n";
        let files = [
            ("pom.xml", "<project><artifactId>m</artifactId></project>"),
            ("src/main/java/p/Shape.java", "package p;\npublic interface Shape {}\n"),
            (&plugin, class),
            (&path, &text),
            (&other, &other_text),
        ];
        names(&selected_by(&Repo::new(&[&files, more].concat()), &plugin, "1", "2", ""))
    };
    let kotlin = ("src/main/kotlin/p/Helpers.kt", "package p\n\nfun measure(): Int {\n    return Plugin.size()\n}\n");
    let beside = ("src/test/resources/p/q/beans.xml", "<bean class='p.Plugin'/>");
    let loader =
        ("src/test/java/p/q/Loader.java", "package p.q;\npublic class Loader { String name = \"beans.xml\"; }");
    for (check, more) in [
        ("Plugin.size() > 0", &[][..]),
        ("Class.forName(name).newInstance() instanceof Shape", &[]),
        ("Class.forName(\"p.Plugin\") != null", &[]),
        ("Class.forName(\"p.\" + name) != null", &[]),
        ("new ImmutablePlugin() != null", &[]),
        ("HelpersKt.measure() > 0", &[kotlin]),
        ("new p.q.Loader() != null", &[beside, loader]),
        ("org.springframework.boot.SpringApplication.run() != null", &[]),
    ] {
        assert_eq!(selects(check, more), "Using", "{check}");
    }
    assert_eq!(selects("Shape.class != null", &[]), "");
    assert_eq!(selects("true", &[("src/main/antlr4/Calc.g4", "size: INT { Plugin.size(); };")]), "Other Using");
    assert_eq!(selects("true", &[("src/main/resources/META-INF/services/p.Shape", "p.Plugin\n")]), "Other Using");
}

#[test]
fn the_audit_seeds_faults_that_compile() {
    needs!("go version");
    let repo = Repo::new(&[
        ("go.mod", "module example.com/m\n\ngo 1.22\n"),
        ("m.go", "package m\n\nfunc Sign(n int) int {\n\tif n < 0 {\n\t\treturn -1\n\t}\n\treturn 1\n}\n"),
        (
            "m_test.go",
            "package m\n\nimport \"testing\"\n\nfunc TestSign(t *testing.T) {\n\tif Sign(0) != 1 || Sign(-1) != -1 {\n\t\tt.Fail()\n\t}\n}\n",
        ),
    ]);
    let findings = repo.tamiz("audit --json --faults 2").exits(0).json();
    assert_eq!((&findings["seeded"], &findings["caught"]), (&2.into(), &2.into()));
}
