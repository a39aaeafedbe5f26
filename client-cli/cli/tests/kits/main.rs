//! The three kits, `app new`, `app build` and `app test`, and the examples.

#[path = "../common/mod.rs"]
mod common;
mod examples;

use common::{Cluster, Output, Signal, files, read, run, splitbft};
use std::fs;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Each with the file that `app new` writes its code in.
const LANGUAGES: [(&str, &str); 3] =
    [("rust", "src/lib.rs"), ("c", "main.c"), ("assemblyscript", "main.ts")];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Inside the checkout, so that its pinned compilers serve.
fn folder() -> TempDir {
    tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap()
}

fn app(place: &Path, line: &str) -> Output {
    run(splitbft(&["app"]).args(line.split(' ')).current_dir(place))
}

#[test]
fn in_each_language_three_commands_reach_a_call_and_no_replica_holds_the_code_or_result() {
    let (mut cluster, folder) = (Cluster::start(4), folder());
    let command = |line: &str| {
        run(cluster.command(&["--timeout=120"]).args(line.split(' ')).current_dir(&folder))
    };
    for (language, source) in LANGUAGES {
        command(&format!("app new {language} --lang {language}")).exits(0);
        command(&format!("app deploy {language} {language}")).exits(0);
        assert_eq!(command(&format!("call {language} increment")).exits(0).text(), "1\n");

        let source = read(&folder.path().join(language).join(source));
        assert!(source.lines().count() <= 30 && source.contains("which is no query"));
        command(&format!("call {language} argument-marker")).exits(1).says("which is no query");
        command(&format!("app new {language}")).exits(2).says("no empty folder");
        assert_eq!(read(&folder.path().join(language).join(".gitignore")), "/target\n");
    }
    command("app new other --lang cobol").exits(2).says("rust, c or assemblyscript");

    cluster.stop(Signal::TERM);
    let utf16 = String::from_iter("which is no query".chars().flat_map(|it| [it, '\0']));
    for (path, bytes) in files(&cluster.directory()) {
        let text = String::from_utf8_lossy(&bytes);
        for marker in ["which is no query", &utf16, "argument-marker", "splitbft_app_1"] {
            assert!(!text.contains(marker), "{marker:?} is in {path:?}");
        }
    }
}

#[test]
fn each_kit_passes_the_same_steps_and_shows_where_it_trapped() {
    let (tests, folder) = (repository().join("applications/kit/tests"), folder());
    // Built once, and not for each language.
    let counter = folder.path().join("counter.wasm");
    run(splitbft(&["app", "build", "-o"])
        .arg(&counter)
        .arg(repository().join("examples/counter-c")))
    .exits(0);
    let script = folder.path().join("test.toml");
    fs::write(
        &script,
        read(&tests.join("test.toml")).replace("../../../examples/counter-c", "counter.wasm"),
    )
    .unwrap();

    for (language, source) in LANGUAGES {
        let mut test = splitbft(&["app", "test", "--json", "--script"]);
        let output = run(test.arg(&script).arg(tests.join(language)));
        let steps = output.json()["steps"].as_array().unwrap().clone();
        assert_eq!(output.code, Some(0), "{language}: {}", steps.last().unwrap());
        let step = |name: &str| steps.iter().find(|it| it["step"] == name).unwrap();

        let text = read(&tests.join(language).join(source));
        let line = text
            .lines()
            .position(|it| it.contains("argument.length > 0") || it.contains("assert!"));
        let trap = &step("call crash")["trap"];
        let place = format!("{source}:{}", line.unwrap() + 1);
        assert!(trap["message"].as_str().unwrap().contains(&place), "{trap}");
        assert!(trap["functions"].to_string().contains("query"), "{trap}");
        let fuel = |name| step(name)["fuel"].as_i64().unwrap();
        assert!(fuel("call spin") > 99_000_000 && fuel("call fill") > fuel("call delete a/1"));
        assert!(fuel("wait 1 ms") > 0 && fuel("wait 2499 ms") == 0);
    }
}

#[test]
fn a_test_fails_on_each_expectation_that_is_not_met() {
    let folder = folder();
    let place = folder.path();
    app(place, "new counter --lang rust").exits(0);
    assert!(app(&place.join("counter"), "test").exits(0).text().ends_with("all 4 steps passed\n"));
    let built = app(place, "build counter --json").exits(0).json();
    assert_eq!(built["size"], fs::metadata(place.join("counter/target/app.wasm")).unwrap().len());
    app(place, "test counter/target/app.wasm").exits(2).says("--script");

    for (step, expected) in [
        ("call = 'increment', returns = '2'", "expected \"2\""),
        ("call = 'increment', contains = '2'", "a result with"),
        ("call = 'increment', refused = ''", "a refusal"),
        ("call = 'nonsense', fails = ''", "a failure"),
        ("call = 'nonsense'", "expected a result"),
        ("call = 'increment', publishes = ['a']", "to publish"),
        ("call = 'increment', max_fuel = 100", "at most 100 fuel"),
    ] {
        let script = format!("\u{feff}version = 1\r\n\r\nsteps = [{{ {step} }}]\r\n");
        fs::write(place.join("script"), script).unwrap();
        let text = app(place, "test counter/target/app.wasm --script script").exits(1).text();
        assert!(text.contains("FAIL") && text.contains(expected), "{text}");
    }
    fs::write(place.join("text"), "no module").unwrap();
    app(place, "test text --script script").exits(1).says("a cluster would refuse");
}
