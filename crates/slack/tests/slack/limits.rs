//! Slack's limits on a message, and our own rules about what may be markup. Nothing here comes from the crate.

use serde_json::Value;

/// Undocumented: `msg_blocks_too_long` has been reported from about here.
const MAX_TOTAL: usize = 13_200;

/// The error code and the reason, where Slack would refuse the message or we should not have sent it.
pub fn check(body: &Value, is_update: bool) -> Result<(), (&'static str, String)> {
    let text = body["text"].as_str().unwrap_or_default();
    let blocks = body["blocks"].as_array().map_or(&[][..], Vec::as_slice);
    let rule = |holds: bool, code, why: &str| if holds { Ok(()) } else { Err((code, why.to_owned())) };
    rule(!text.is_empty(), "no_text", "no text")?;
    rule(text.chars().count() <= 4000, "msg_too_long", "text over 4,000")?;
    rule(blocks.len() <= 50, "invalid_blocks", "over 50 blocks")?;
    rule(
        texts(&body["blocks"]).concat().chars().count() <= MAX_TOTAL,
        "msg_blocks_too_long",
        "too much in all",
    )?;
    rule(body["parse"] == "none" && body["link_names"].is_null(), "unsafe", "names would be linked")?;
    rule(
        is_update || (body["unfurl_links"] == false && body["unfurl_media"] == false),
        "unsafe",
        "links would unfurl",
    )?;
    markup(text).map_err(|why| ("unsafe", why))?;
    for (index, one) in blocks.iter().enumerate() {
        rule(
            blocks[..index].iter().all(|other| other["block_id"] != one["block_id"]),
            "invalid_blocks",
            "same id",
        )?;
        block(one).map_err(|why| ("invalid_blocks", format!("{why} in {one}")))?;
    }
    Ok(())
}

/// Every `text` in it, in order.
pub fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, value)| value.as_str().filter(|_| key == "text").into_iter().chain(texts(value)))
            .collect(),
        _ => Vec::new(),
    }
}

fn block(block: &Value) -> Result<(), String> {
    length(&block["block_id"], 255)?;
    match block["type"].as_str() {
        Some("divider") => Ok(()),
        Some("header") => plain(&block["text"], 150),
        Some("section") => text(&block["text"]),
        Some("context") => list(&block["elements"], 10)?.iter().try_for_each(text),
        Some("actions") => list(&block["elements"], 25)?.iter().try_for_each(button),
        Some("data_visualization") => length(&block["title"], 50).and_then(|()| chart(&block["chart"])),
        other => Err(format!("unknown block {other:?}")),
    }
}

fn button(button: &Value) -> Result<(), String> {
    plain(&button["text"], 75)?;
    length(&button["action_id"], 255)?;
    length(&button["value"], 2000)?;
    let parts = [("title", 100), ("text", 300), ("confirm", 30), ("deny", 30)];
    button
        .get("confirm")
        .map_or(Ok(()), |confirm| parts.iter().try_for_each(|(key, max)| plain(&confirm[key], *max)))
}

fn chart(chart: &Value) -> Result<(), String> {
    let categories = list(&chart["axis_config"]["categories"], 20)?;
    for series in list(&chart["series"], 12)? {
        length(&series["name"], 20)?;
        let data = list(&series["data"], 20)?;
        for category in categories {
            length(category, 20)?;
            if data.iter().filter(|point| point["label"] == *category && point["value"].is_number()).count()
                != 1
            {
                return Err(format!("not exactly one point at {category}"));
            }
        }
    }
    Ok(())
}

fn text(object: &Value) -> Result<(), String> {
    if object["type"] != "mrkdwn" {
        return plain(object, 3000);
    }
    if object["verbatim"] != true {
        return Err("bare addresses would be linked".into());
    }
    length(&object["text"], 3000).and_then(|()| markup(object["text"].as_str().unwrap_or_default()))
}

fn plain(object: &Value, max: usize) -> Result<(), String> {
    if object["type"] == "plain_text" { length(&object["text"], max) } else { Err("not plain_text".into()) }
}

/// An unescaped `<` may only open a link to our own pages.
fn markup(text: &str) -> Result<(), String> {
    let stray = text.split('<').skip(1).find(|rest| !rest.starts_with("https://inquest.test/"));
    stray.map_or(Ok(()), |rest| Err(format!("a mention or a foreign link: <{rest}")))
}

fn length(text: &Value, max: usize) -> Result<(), String> {
    let fits = text.as_str().is_some_and(|text| (1..=max).contains(&text.chars().count()));
    if fits { Ok(()) } else { Err(format!("not 1 to {max} characters")) }
}

fn list(items: &Value, max: usize) -> Result<&Vec<Value>, String> {
    items.as_array().filter(|items| (1..=max).contains(&items.len())).ok_or(format!("not 1 to {max} items"))
}

#[test]
fn the_stand_in_refuses_what_it_should() {
    let section = |text: &str, verbatim: bool| {
        let text = serde_json::json!({ "type": "mrkdwn", "text": text, "verbatim": verbatim });
        let body = serde_json::json!({ "text": "x", "parse": "none", "blocks": [{ "type": "section", "block_id": "b", "text": text }] });
        check(&body, true).is_ok()
    };
    assert!(section("fine", true));
    assert!(!section("fine", false) && !section("", true) && !section("<!here>", true));
    assert!(!section(&"é".repeat(3001), true));
}
