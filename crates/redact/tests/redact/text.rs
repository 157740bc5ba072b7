use inquest_core::Cell;
use inquest_redact::Redactor;
use proptest::{prelude::*, test_runner::RngSeed};

use crate::{corpus, redactor};

/// Each text, with what must go between « and », and the kind it becomes.
const SENSITIVE: &[(&str, &str)] = &[
    ("charged «4111111111111111» for 3 items", "personal:card"),
    ("card «4432-8015-6152-0454» expired", "personal:card"),
    ("«4111 1111 1111 1111» 12/29", "personal:card"),
    ("amex «3782 822463 10005».", "personal:card"),
    ("/pay?n%3D«4111111111111111»&x=1", "personal:card"),
    (r#"{"n":«5555555555554444»}"#, "personal:card"),
    (r"line\n«4111111111111111»", "personal:card"),
    ("order confirmation sent to \"«larry_sergei@example.com»\"", "personal:email"),
    ("GET /users/«ann%40example.co.uk»/cart", "personal:email"),
    (r"to \u003c«ann@example.com»\u003e", "personal:email"),
    ("für «jörg@müller.de» ok", "personal:email"),
    ("using «AKIAIOSFODNN7EXAMPLE» on db-1.internal", "secret:key"),
    ("aws_secret_access_key = «wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»", "secret:key"),
    ("with «sk_live_0000example0000»!", "secret:key"),
    ("got «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl» back", "secret:token"),
    ("sent Bearer «a1b2c3d4e5f6» upstream", "secret:token"),
    ("Authorization: «Basic dXNlcjpwYXNz»\nHost: shop", "secret:token"),
    ("Authorization: «Token abcdef»", "secret:token"),
    ("- name: DB_PASSWORD\n  value: «two words»\n- name: PORT\n  value: 80", "secret:password"),
    (r#"[{"name":"API_TOKEN","value":"«abc»"}]"#, "secret:token"),
    ("Cookie: «theme=dark; sid=8f3a»", "secret:token"),
    (
        "key «-----BEGIN RSA PRIVATE KEY-----\nMIIB\nAAAA\n-----END RSA PRIVATE KEY-----» loaded",
        "secret:private_key",
    ),
    ("cut «-----BEGIN PRIVATE KEY-----\\nMIIB»", "secret:private_key"),
    ("dial postgres://app:«s3cr@t»@db.internal:5432/shop", "secret:password"),
    ("postgres://app:«bogus»@db.example.com/shop", "secret:password"),
    ("connect(password=«self.password»)", "hidden:value"),
    ("redis://:«hunter2»@cache:6379", "secret:password"),
    ("app:«hunter2»@tcp(db:3306)/shop", "secret:password"),
    ("login password=«hunter2» user=ann", "secret:password"),
    ("Server=db;Pwd=«a,b»;Port=1", "secret:password"),
    ("PGPASSWORD=«swordfish» psql", "secret:password"),
    ("password: «swordfish» for ann", "hidden:value"),
    ("password: «sw0rdfish» for ann", "secret:password"),
    ("Some(Login { password: Some(\"«a b»\") })", "secret:password"),
    ("Authorization: «Custom bogus4fake» was refused with 401", "secret:token"),
    ("amqp://app:«a/b@c»@mq:5672/shop", "secret:password"),
    ("AUTH default «bogus4fake»", "secret:password"),
    ("GET /find?page=2&q=«red+shoes» 500", "hidden:query"),
    ("GET https://api.example/v3/«0a1b2c3d4e5f0a1b2c3d4e5f0a1b2c3d»/ping", "hidden:random"),
    ("https://«ann»@git.example/shop", "hidden:user"),
    ("SELECT a FROM t WHERE b = '«it''s me»' LIMIT 5: Table 't' is full", "hidden:sql"),
    ("got «Fake0Fake1Zq4Xk9Lw2Rt5» back", "hidden:random"),
    ("reconciling secret=«db-login» failed", "hidden:value"),
    ("sessionid=«bogus4fake»", "hidden:value"),
    ("mysql --password «hunter2» -h db", "secret:password"),
    (r#"{"password": "«two \"quoted\" words»", "n": 1}"#, "secret:password"),
    (r#"body={\"password\":\"«a b»\",\"n\":1}"#, "secret:password"),
    (r#"{\\\"apiKey\\\":\\\"«abc»\\\"}"#, "secret:key"),
    ("{'client_secret' => '«abc»'}", "secret:key"),
    ("/cb?access_token=«abc123»&state=1", "secret:token"),
    ("refresh token: «9f8e7d6c5b4a»", "secret:token"),
    (r#"{"creditCardCvv":«672»,"n":1}"#, "personal:card_code"),
    ("credit_card_expiration_year:«2039» x", "personal:card_detail"),
    (r#"street_address:"«1600 Amphitheatre Parkway»" city"#, "personal:address"),
    ("call «+44 20 7946 0958» now", "personal:phone"),
    ("phone=«555 0100» retries=2", "personal:phone"),
    ("pay «DE89 3704 0044 0532 0130 00» today", "personal:account"),
    ("id «078-05-1120».", "personal:national_id"),
];

const HARMLESS: &[&str] = &[
    "checkout-7d9f8b6c5d-x2x9z on ip-10-0-1-17.ec2.internal runs 1.4.2",
    "trace 4111111111111111a3ce929d0e0e4736 span 00f067aa0ba902b7",
    "at 1700000000000000004 and 1700000000004, 2026-01-02T10:00:00.123+01:00",
    "ratio 0.4111111111111111 of 4111111111111112",
    "input_tokens=1200 max_tokens: 400 token_count=3 gen_ai.token.type=input",
    "Payment request failed. Invalid token. app.loyalty.level=gold",
    "failed to refresh token: deadline exceeded",
    "checking password: connection refused",
    "failed to send email: Post http://email:8080/send: dial token:9000",
    "UPDATE users SET password = $1 WHERE token = ?",
    "password=*** token=null secret=[REDACTED]",
    "basic authentication failed; Bearer required",
    "at /app/node_modules/@grpc/grpc-js/call.js:12:3 image shop@sha256:ab12",
    "server.address=10.0.0.1 feature_flag.key=paymentFailure cache.expiry=60",
    "order 550e8400-e29b-41d4-a716-446655440000 of task-sk-payments-worker-deployment",
];

fn unmarked(marked: &str) -> String {
    marked.replace(['«', '»'], "")
}

#[test]
fn exactly_the_sensitive_part_of_a_text_is_hidden() {
    let wrong = SENSITIVE.iter().filter_map(|(marked, kind)| {
        let (before, rest) = marked.split_once('«').unwrap();
        let (_, after) = rest.split_once('»').unwrap();
        let redacted = redactor().text(&unmarked(marked));
        let tag = redacted
            .strip_prefix(&format!("{before}[{kind}:"))
            .and_then(|rest| rest.strip_suffix(&format!("]{after}")));
        let is_right = tag.is_some_and(|tag| tag.bytes().all(|byte| byte.is_ascii_lowercase()));
        (!is_right).then_some((marked, redacted))
    });
    assert_eq!(wrong.collect::<Vec<_>>(), []);
}

#[test]
fn names_ids_and_sentences_stay() {
    let changed =
        HARMLESS.iter().map(|text| (text, redactor().text(text))).filter(|(text, after)| *text != after);
    assert_eq!(changed.collect::<Vec<_>>(), []);
}

#[test]
fn a_value_beside_a_placeholder_is_still_hidden() {
    let email = redactor().text("ann@example.com");
    let redacted = redactor().text(&format!("password={email}bogus"));
    assert!(redacted.starts_with(&format!("password={email}[")) && !redacted.contains("bogus"), "{redacted}");
}

#[test]
fn a_placeholder_depends_on_the_value_and_the_key_alone() {
    let ann = redactor().text("ann@example.com");
    assert_eq!(redactor().text("to ann@example.com"), format!("to {ann}"));
    assert_ne!(redactor().text("bob@example.com"), ann);
    assert_ne!(Redactor::new("another key").text("ann@example.com"), ann);
}

#[test]
fn only_the_redactor_that_hid_a_value_can_restore_it() {
    let remembering = redactor().remembering();
    let hidden = remembering.text("to ann@example.com");
    assert_eq!(remembering.restore(&hidden), Ok(Cell::from("to ann@example.com")));
    assert_eq!(redactor().remembering().restore(&hidden), Err(hidden[3..].to_owned()));
}

fn jumble() -> impl Strategy<Value = String> {
    let forms = corpus::filled(include_str!("corpus/secrets.txt")).into_iter().map(|(line, _)| line);
    let texts: Vec<String> = SENSITIVE.iter().map(|(marked, _)| unmarked(marked)).chain(forms).collect();
    let cut = (prop::sample::select(texts), 0..20usize, 0..60usize)
        .prop_map(|(text, skip, take)| text.chars().skip(skip).take(take).collect());
    prop::collection::vec(prop_oneof![cut, r#"[ :=@"'\\\[\]%é€a-c0-4.]{0,6}"#], 0..8)
        .prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_text_is_redacted_once_and_can_be_restored(text in jumble()) {
        let redactor = redactor().remembering();
        let once = redactor.text(&text);
        prop_assert_eq!(&redactor.text(&once), &once);
        prop_assert_eq!(redactor.restore(&once), Ok(Cell::Text(text)));
    }
}
