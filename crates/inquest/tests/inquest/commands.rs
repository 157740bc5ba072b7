use std::fs;

use crate::program::{Home, Ran};

#[test]
fn init_writes_a_working_file_and_never_replaces_one() {
    let home = Home::new();
    home.run("init").expect(0, "--config inquest.toml");
    home.run("doctor --config inquest.toml").expect(0, "source embedded");
    home.run("doctor").expect(0, "inquest.toml is not read");
    home.write("inquest.toml", "# mine");
    home.run("init").expect(2, "exists already");
    assert_eq!(fs::read_to_string(home.path("inquest.toml")).unwrap(), "# mine");
}

#[test]
fn a_mistake_in_the_configuration_is_named_before_anything_starts() {
    let home = Home::new();
    for (config, message) in [
        ("lisen = '127.0.0.1:1'", "unknown field `lisen`"),
        ("[store]\nmax_age = 1", "unknown field `max_age`"),
        ("[model]\nkey = 'sk-proj-Abcdefghij1234567890Abcdefghij'", "unknown field `key`"),
        ("\n\n[oncall", "line 3"),
        ("public_url = 'https://example.com/inquest'", "with no path"),
        ("[oncall]\nfallback = 'pager'", "no channel `pager`"),
    ] {
        home.write("bad.toml", config);
        let ran = home.run("serve --listen 127.0.0.1:0 --config bad.toml").expect(2, message);
        assert!(!ran.stderr.contains("sk-proj"), "{}", ran.stderr);
    }
    home.run("serve --config absent.toml").expect(2, "cannot read absent.toml");
}

#[test]
fn paths_in_the_configuration_are_relative_to_it() {
    let home = Home::new();
    fs::create_dir(home.path("etc")).unwrap();
    home.write("etc/inquest.toml", "\u{feff}data = 'kept'\r\n");
    home.run("doctor --config etc/inquest.toml").expect(0, "etc/kept");
    home.run("doctor --config etc/inquest.toml --data other").expect(0, "/other,");
}

#[test]
fn doctor_really_calls_each_connection() {
    let home = Home::new();
    let server = home.serve(&[("INQUEST_READ_TOKEN", "for-reading")]);
    let doctor = |token| {
        let variables = [
            ("INQUEST_MCP_URL", &*format!("{}/mcp", server.url)),
            ("INQUEST_MCP_TOKEN", token),
            ("OTEL_EXPORTER_OTLP_ENDPOINT", &server.url),
        ];
        Ran::of(home.inquest("doctor --data data").envs(variables))
    };
    doctor("for-reading").expect(0, "ok    source mcp").expect(0, "in use by the server at");
    doctor("another").expect(1, "FAIL  source mcp");

    // Each is pointed at a server of the wrong kind.
    let wrong = format!("{}/elsewhere", server.url);
    let variables = [
        ("INQUEST_MODEL", "any"),
        ("OPENAI_BASE_URL", &wrong),
        ("SLACK_BOT_TOKEN", "xoxb-1"),
        ("INQUEST_SLACK_CHANNEL", "#incidents"),
        ("INQUEST_SLACK_API_URL", &wrong),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &wrong),
    ];
    let ran = Ran::of(home.inquest("doctor").envs(variables));
    ran.expect(1, "FAIL  model").expect(1, "FAIL  channel slack").expect(1, "FAIL  own telemetry");
}

#[test]
fn completions_know_the_commands() {
    Home::new().run("completions zsh").expect(0, "investigate");
}
