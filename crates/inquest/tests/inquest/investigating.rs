use std::{fs::File, io};

use serde_json::{Value, json};

use crate::{
    program::{Home, Ran, answer},
    scene::{Scene, assert_blames_the_deploy},
};

const FROM_FILES: &str = "investigate --alert alert.json --otlp traces.jsonl";

fn home_with(scene: &Scene) -> Home {
    let home = Home::new();
    home.write("alert.json", scene.alert());
    home.write("traces.jsonl", scene.traces());
    home
}

fn report_in(home: &Home) -> Value {
    home.run(&format!("{FROM_FILES} --json")).expect(0, "").json()
}

#[test]
fn files_give_a_report_and_leave_nothing_behind() {
    let home = home_with(&Scene::new());
    let before = home.files();
    assert_blames_the_deploy(&report_in(&home));
    let text = home.run(FROM_FILES).expect(0, "").stdout;
    assert!(text.starts_with("CAUSE FOUND  basket: bad deploy"), "{text}");
    assert_eq!(home.files(), before);
}

#[test]
fn a_question_by_hand_or_an_alert_on_standard_input_does_as_well() {
    let scene = Scene::new();
    let home = home_with(&scene);
    let mut asked = home.inquest("investigate --otlp traces.jsonl --json --service web why?");
    assert_blames_the_deploy(&Ran::of(asked.args(["--at", "1m ago"])).expect(0, "why?").json());
    let mut piped = home.inquest("investigate --otlp traces.jsonl --json --alert -");
    assert_blames_the_deploy(&Ran::of(piped.stdin(File::open(home.path("alert.json")).unwrap())).json());
}

#[test]
fn by_hand_it_reads_a_servers_telemetry_whether_or_not_it_is_running() {
    let (scene, home) = (Scene::new(), Home::new());
    let token = [("INQUEST_READ_TOKEN", "for-reading")];
    let ask =
        || home.inquest(&format!("investigate --data data --json --service web --at {}", scene.alert_at));
    let server = home.serve(&token);
    server.accept("/v1/traces", &scene.traces());
    assert_blames_the_deploy(&Ran::of(ask().envs(token)).expect(0, "").json());
    Ran::of(&mut ask()).expect(1, "cannot_measure");
    assert!(answer(server.get("/api/store").bearer_auth(token[0].1)).1["spans"].as_u64() >= Some(1620));
    assert!(server.terminate().success());
    assert_blames_the_deploy(&Ran::of(&mut ask()).expect(0, "").json());
}

#[test]
fn with_nothing_to_read_it_says_so_and_exits_1() {
    let home = home_with(&Scene::new());
    let ran = home.run("investigate --alert alert.json --json").expect(1, "Give files with --otlp");
    assert_eq!(ran.json()["outcome"], "cannot_measure");
    home.run("investigate --otlp traces.jsonl --at 2020-01-02T10:00:00Z").expect(1, "CANNOT MEASURE");
}

#[test]
fn bad_input_exits_2_and_is_named() {
    let scene = Scene::new();
    let home = home_with(&scene);
    home.write("cut.json", &scene.alert().to_string()[..50]);
    home.write("cut.jsonl", &scene.traces().to_string()[..500]);
    home.write("when.json", scene.alert().to_string().replace(&scene.alert_at.to_string(), "noon"));
    home.write("test.json", scene.alert().to_string().replace("HighErrors", "Watchdog"));
    for (line, message) in [
        ("investigate --alert absent.json", "cannot read absent.json"),
        ("investigate --alert cut.json", "cut.json: the body is not valid JSON"),
        ("investigate --alert traces.jsonl", "traces.jsonl: unknown sender"),
        ("investigate --alert when.json", "when.json: field `alerts[0].startsAt`"),
        ("investigate --alert test.json", "`Watchdog` is an always-firing alert"),
        ("investigate --alert alert.json --otlp absent.jsonl", "absent.jsonl"),
        ("investigate --alert alert.json --otlp cut.jsonl", "cut.jsonl"),
        ("investigate --alert alert.json --service web", "cannot be used with"),
        ("investigate --at 2026-01-02T10:00", "expected a time with its zone"),
        ("audit alert.json", "alert.json is not a report"),
    ] {
        assert_eq!(home.run(&format!("{line} --json")).expect(2, message).stdout, "", "{line}");
    }
}

#[test]
fn audit_passes_a_report_and_catches_a_changed_figure() {
    let home = home_with(&Scene::new());
    let mut report = report_in(&home);
    home.write("report.json", format!("\u{feff}{report:#}\r\n"));
    assert_eq!(home.run("audit report.json --json").expect(0, "").json(), report);

    report["claims"][0]["figures"][0]["value"] = json!(12345);
    home.write("report.json", &report);
    home.run("audit report.json").expect(1, "Unsupported: do not rely on these");

    report["format"] = json!(99);
    home.write("report.json", &report);
    home.run("audit report.json").expect(2, "upgrade inquest");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let home = home_with(&Scene::new());
    for line in [FROM_FILES, "completions bash"] {
        let (reader, writer) = io::pipe().unwrap();
        drop(reader);
        let status = home.inquest(line).stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
        assert!(status.success(), "{line}: {status}");
    }
}

#[test]
fn a_catalog_of_the_user_s_own_says_what_an_alert_is_about() {
    let (scene, home) = (Scene::new(), Home::new());
    let mut alert = scene.alert();
    alert["alerts"][0]["labels"] = serde_json::json!({"alertname": "HighErrors", "component": "web"});
    home.write("alert.json", &alert);
    home.write("traces.jsonl", scene.traces());
    home.write("inquest.toml", "catalog = 'ours.toml'");
    let investigate = "investigate --alert alert.json --otlp traces.jsonl --config inquest.toml --json";
    home.run(investigate).expect(2, "ours.toml");
    home.write("ours.toml", "labels.entities = [{ kind = 'servise', from = ['component'] }]");
    home.run(investigate).expect(2, "unknown variant `servise`");

    home.write("ours.toml", "labels.entities = [{ kind = 'service', from = ['component'] }]");
    assert_eq!(home.run(investigate).expect(0, "").json()["subject"]["service"], "web");
    let server = home.serve(&[("INQUEST_CONFIG", "inquest.toml")]);
    server.accept("/webhook", &alert);
    assert_eq!(server.incidents()[0]["entity"]["name"], "web");
}
