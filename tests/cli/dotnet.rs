//! .NET against the real SDK. What needs a package from NuGet, as coverage and the new platform do, gets a stand-in.

use std::os::unix::fs::PermissionsExt;

use crate::compiled::selected_by;
use crate::support::{Done, Repo, column, outcomes};

const TESTS: &str = "tests/App.Tests/App.Tests.csproj";
/// No process of the SDK is to outlive its test.
const VARIABLES: [(&str, &str); 4] = [
    ("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1"),
    ("DOTNET_CLI_TELEMETRY_OPTOUT", "1"),
    ("MSBUILDDISABLENODEREUSE", "1"),
    ("UseSharedCompilation", "false"),
];

fn solution() -> Repo {
    let project = |items: &str| format!("<Project Sdk=\"Microsoft.NET.Sdk\"><ItemGroup>{items}</ItemGroup></Project>");
    Repo::new(&[
        ("Directory.Build.props", "<Project><PropertyGroup><TargetFramework>net8.0</TargetFramework><Top>$(MSBuildThisFileDirectory)</Top></PropertyGroup></Project>"),
        ("tests/Directory.Build.props", "<Project><Import Project=\"$([MSBuild]::GetPathOfFileAbove('Directory.Build.props', '$(MSBuildThisFileDirectory)../'))\" />
            <ItemGroup><PackageReference Include=\"xunit;coverlet.collector\" /><ProjectReference Include=\"$(Top)src\\Kit\\Kit.csproj\" /></ItemGroup></Project>"),
        (TESTS, &project(r#"<ProjectReference Include="..\..\src\App*\*.csproj" /><Compile Include="$(Top)shared\**\*.cs" /><EmbeddedResource Include="..\..\text\a.txt;..\..\text\b.txt" />"#)),
        ("tests/App.Tests/Sums.cs", "namespace N;\npublic abstract class Base { [Fact] public void Inherited() {} }\npublic class Sums : Base { [Theory] public void Adds(int n) {}\n void Helper() {} public class Inner { [Fact] public void Deep() {} } }"),
        ("src/App/App.csproj", &project("")),
        ("src/Kit/Kit.csproj", &project("")),
        ("src/Unused/Unused.csproj", &project("")),
        ("src/Unused/Plugin.cs", ""),
        ("shared/deep/Linked.cs", ""),
        ("text/a.txt", ""),
        ("text/b.txt", ""),
    ])
}

#[test]
fn every_item_that_msbuild_gives_the_project_selects_it() {
    needs!("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 dotnet --version");
    let repo = solution();
    let mut msbuild =
        repo.command("dotnet", &format!("msbuild {TESTS} -getItem:ProjectReference,Compile,EmbeddedResource"));
    let items = Done::of(
        msbuild
            .env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1")
            .env("DOTNET_CLI_TELEMETRY_OPTOUT", "1")
            .env("DOTNET_NOLOGO", "1"),
    )
    .exits(0)
    .json();
    let paths: Vec<_> = ["ProjectReference", "Compile", "EmbeddedResource"]
        .iter()
        .flat_map(|kind| column(&items["Items"][kind], "FullPath"))
        .collect();
    assert_eq!(paths.len(), 6);
    for path in paths {
        let plan = repo.plan(&format!("--files '{path}'"));
        assert_eq!(
            (plan["selected"].as_array().unwrap().len(), plan["fallbacks"].as_array().unwrap().len()),
            (3, 0),
            "{path}"
        );
    }
    assert!(repo.selected("--files src/Unused/Unused.csproj").is_empty());
}

#[test]
fn the_real_dotnet_test_runs_the_selected_class_retries_a_case_and_reports_a_compile_error() {
    needs!("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 dotnet --version");
    let repo = Repo::new(&[]);
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/dotnet");
    Done::of(&mut repo.command("cp", &format!("-R '{fixture}/.' ."))).exits(0);
    repo.commit();
    repo.replace("Shop/Cart.cs", "* 3", "* 4");
    let record = repo.tamiz_with(&VARIABLES, "run --retries 1 --json").exits(1).json();
    let case = |outcome, name| format!("{outcome} Shop.Tests/Shop.Tests.csproj::Shop.CartTests.{name}");
    assert_eq!(outcomes(&record), [case("failed", "Adds"), case("passed", "IsEmpty")]);
    assert!(record["results"][0]["message"].as_str().unwrap().contains("the total is 8"));
    assert_eq!(repo.read("Shop.Tests/bin/Debug/net10.0/runs"), "x", "only the failed case runs again");

    repo.git("checkout .");
    std::fs::remove_dir_all(repo.path(".tamiz")).unwrap();
    assert_eq!(selected_by(&repo, "Shop/Label.cs", "ToUpper", "ToLower", ""), ["Shop.Tests/LabelTests.cs"]);
    repo.write("Shop/Untested.cs", "class Untested { Helper helper; int size = \"none\"; }");
    repo.write("Shop/Helper.cs", "class Helper { Untested owner; }");
    assert!(repo.selected("").is_empty());
    repo.tamiz_with(&VARIABLES, "run").exits(1).says("CS0029");
}

#[test]
fn the_new_platform_gets_its_own_flags() {
    let bin = Repo::without_git();
    bin.write("dotnet", "#!/bin/sh\n[ \"$1\" != test ] || echo \"$@\" >\"${0%/*}/args\"\n");
    std::fs::set_permissions(bin.path("dotnet"), PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", bin.path("").display(), std::env::var("PATH").unwrap());
    let native = r#"{"test": {"runner": "Microsoft.Testing.Platform"}}"#;
    let xunit = "<Project><ItemGroup><PackageReference Include='xunit.v3' /></ItemGroup></Project>";
    for (global, project, start, end) in [
        (native, xunit, "test --project T.csproj --report-xunit-trx", "--filter-not-class B"),
        ("{}", "<Project Sdk='MSTest.Sdk' />", "test T.csproj -- --report-trx", "--filter FullyQualifiedName!~B."),
    ] {
        let test = |name| format!("class {name} {{ [Fact] void It() {{ Check(1); }} }}");
        let repo =
            Repo::new(&[("global.json", global), ("T.csproj", project), ("A.cs", &test("A")), ("B.cs", &test("B"))]);
        repo.replace("A.cs", "1", "2");
        repo.tamiz_with(&[("PATH", &path)], "run");
        let args = bin.read("args").replace(repo.path("").to_str().unwrap(), "");
        assert!(args.starts_with(start) && args.ends_with(&format!("{end} --ignore-exit-code 8\n")), "{args}");
    }
}

#[test]
fn a_project_that_does_not_parse_fails_with_the_words_of_the_sdk() {
    needs!("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 dotnet --version");
    let repo = solution();
    repo.commit();
    repo.write("src/Unused/Unused.csproj", "<<<<<<< HEAD\n<Project />");
    repo.tamiz_with(&VARIABLES, "run").exits(1).says("MSB4025");
}

#[test]
fn trx_results_are_read_and_cobertura_coverage_becomes_edges() {
    let (repo, bin) = (solution(), Repo::without_git());
    let test = |id: u8, class: &str, method: &str| {
        format!(r#"<UnitTest id="{id}"><TestMethod className="{class}" name="{method}"/></UnitTest>"#)
    };
    bin.write("run.trx", &format!(
        r#"<TestRun xmlns="http://microsoft.com/schemas/VisualStudio/TeamTest/2010"><Results>
           <UnitTestResult testId="1" testName="N.Sums.Adds(n: 1)" outcome="Passed" duration="00:00:01.5000000"/>
           <UnitTestResult testId="2" testName="Inherited" outcome="Passed"/><UnitTestResult testId="3" testName="Deep" outcome="NotExecuted"/>
           </Results><TestDefinitions>{}{}{}</TestDefinitions></TestRun>"#,
        test(1, "N.Sums", "Adds"), test(2, "N.Sums, App.Tests", "Inherited"), test(3, "N.Sums+Inner", "Deep")));
    bin.write("coverage.cobertura.xml", &format!(
        r#"<coverage><sources><source>{}</source></sources><class filename="Unused/Plugin.cs"><lines><line hits="2"/></lines></class></coverage>"#,
        repo.path("src").display()));
    bin.write(
        "dotnet",
        "#!/bin/sh\n[ \"$7\" = --collect ] && mkdir -p \"$6\" && cp \"${0%/*}\"/*.trx \"${0%/*}\"/*.xml \"$6\"\n",
    );
    std::fs::set_permissions(bin.path("dotnet"), PermissionsExt::from_mode(0o755)).unwrap();
    assert!(repo.selected("--files src/Unused/Plugin.cs").is_empty());

    let path = format!("{}:{}", bin.path("").display(), std::env::var("PATH").unwrap());
    let record = repo.tamiz_with(&[("PATH", &path)], "run --all --record --json").exits(0).json();
    assert_eq!(
        outcomes(&record),
        [
            format!("skipped {TESTS}::N.Sums+Inner.Deep"),
            format!("passed {TESTS}::N.Sums.Adds(n: 1)"),
            format!("passed {TESTS}::N.Sums.Inherited")
        ]
    );
    assert_eq!(record["results"][1]["duration_ms"], 1500);
    assert_eq!(repo.plan("--files src/Unused/Plugin.cs")["selected"][0]["reasons"][0]["kind"], "runtime");
}
