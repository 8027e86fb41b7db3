//! What becomes of recorded evidence when a Python project gets a new version, or is installed again.

use crate::python::PYTEST;
use crate::recorded::dynamic;
use crate::support::Repo;

const MANIFEST: &str = "[project]\nname = 'lib'\nversion = '1.0'\n";

/// Gives the repository an environment in which it is installed as `pip install -e` leaves it.
fn install(repo: &Repo, version: &str) {
    let script = "import json, pathlib, shutil, site, sys, venv
venv.create('.venv', symlinks=True)
[packages] = pathlib.Path('.venv/lib').glob('*/site-packages')
(packages / 'outer.pth').write_text(site.getsitepackages()[0])
for old in packages.glob('lib-*'):
    shutil.rmtree(old)
folder = packages / f'lib-{sys.argv[1]}.dist-info'
folder.mkdir()
(folder / 'METADATA').write_text(f'Name: lib\\nVersion: {sys.argv[1]}\\n')
(folder / 'direct_url.json').write_text(json.dumps({'url': pathlib.Path.cwd().as_uri(), 'dir_info': {'editable': True}}))";
    assert!(repo.command("python3", "-c").args([script, version]).status().unwrap().success());
}

#[test]
fn a_release_selects_only_the_tests_that_can_know_the_version() {
    needs!(PYTEST);
    let repo = dynamic(&[
        ("pyproject.toml", MANIFEST),
        (".gitignore", ".venv\nbuilt.*\n"),
        ("test_asks.py", "import importlib.metadata\ndef test_it(): assert importlib.metadata.version('lib')\n"),
        ("test_generated.py", "def test_it(): import built\n"),
        ("test_generated_data.py", "def test_it(): assert open('built.txt').read()\n"),
        ("test_opens.py", "def test_it(): assert open('lmot.tcejorpyp'[::-1]).read()\n"),
    ]);
    repo.write("built.py", "VERSION = '1.0'\n");
    repo.write("built.txt", "1.0");
    install(&repo, "1.0");
    repo.run("--all --record --jobs 1", 0);
    repo.write("pyproject.toml", &format!("{MANIFEST}description = 'Letters'\n"));
    assert_eq!(repo.selected(""), ["test_asks.py", "test_opens.py"]);
    let asking = ["test_asks.py", "test_generated.py", "test_generated_data.py", "test_opens.py"];
    repo.replace("pyproject.toml", "1.0", "1.1");
    assert_eq!(repo.selected(""), asking);
    install(&repo, "1.1");
    assert_eq!(repo.selected(""), asking);

    repo.run("--record --jobs 1", 0);
    repo.commit();
    repo.replace("lib.py", "return LIMIT", "return 2");
    assert_eq!(repo.selected(""), ["test_a.py"]);
    repo.replace("pyproject.toml", "'Letters'", "'Letters'\n[tool.pytest.ini_options]\nfilterwarnings = ['error']");
    assert_eq!(repo.selected("").len(), 6);
}

#[test]
fn one_test_shows_that_the_runner_still_reads_the_manifest() {
    needs!(PYTEST);
    let repo = dynamic(&[("pyproject.toml", MANIFEST)]);
    repo.run("--all --record --jobs 1", 0);
    repo.write("pyproject.toml", &format!("\u{feff}{}", MANIFEST.replace("1.0", "1.1")));
    assert_eq!(repo.selected("").len(), 1);
    repo.run("", 1);
}

#[test]
fn other_entry_points_end_the_evidence() {
    needs!(PYTEST);
    let repo = dynamic(&[("pyproject.toml", MANIFEST), (".gitignore", ".venv\n")]);
    install(&repo, "1.0");
    repo.run("--all --record --jobs 1", 0);
    let library = repo.path(".venv/lib").read_dir().unwrap().next().unwrap().unwrap().path();
    std::fs::write(library.join("site-packages/lib-1.0.dist-info/entry_points.txt"), "[letters]\nb = lib:a\n").unwrap();
    repo.replace("lib.py", "return LIMIT", "return 2");
    assert_eq!(repo.selected(""), ["test_a.py", "test_b.py"]);
}

#[test]
fn a_release_selects_every_test_if_the_build_runs_code_of_its_own() {
    needs!(PYTEST);
    let compiled = format!("{MANIFEST}[build-system]\nbuild-backend = 'mesonpy'\n");
    let hooked = format!("{MANIFEST}[tool.hatch.build.targets.wheel.hooks.custom]\n");
    let of_poetry = format!("{MANIFEST}[build-system]\nbuild-backend = 'poetry.core.masonry.api'\n");
    let cases =
        [(&*compiled, "notes", 2), (&hooked, "notes", 2), (MANIFEST, "setup.py", 2), (&of_poetry, "setup.py", 1)];
    for (manifest, other, count) in cases {
        let repo = dynamic(&[("pyproject.toml", manifest), (other, "")]);
        repo.run("--all --record --jobs 1", 0);
        repo.replace("pyproject.toml", "1.0", "1.1");
        assert_eq!(repo.selected("").len(), count, "{manifest}");
    }
}
