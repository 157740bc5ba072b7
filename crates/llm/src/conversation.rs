//! What is said to a model and what it answers, whichever API carries it.

use serde_json::Value;

/// Tables of figures take more tokens than prose, which has four bytes to one.
const BYTES_PER_TOKEN: usize = 3;
const DROPPED: &str = "(dropped to fit the context; ask again to see it)";

#[derive(Debug, Clone)]
pub struct Conversation {
    pub(crate) instructions: String,
    pub(crate) tools: Vec<Tool>,
    pub(crate) turns: Vec<Turn>,
}

#[derive(Debug, Clone)]
pub(crate) enum Turn {
    User(String),
    /// As it came: providers hide signatures and reasoning in it, and refuse a turn without them.
    Assistant(Vec<Value>),
    ToolResult {
        id: String,
        text: String,
    },
}

#[derive(Debug, Clone)]
pub struct Tool {
    pub name: String,
    pub description: String,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Debug, Clone, Default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// It ran into the cap on output, so text and arguments may end early.
    pub is_cut: bool,
    pub input_tokens: Option<u64>,
    pub(crate) output_tokens: Option<u64>,
    pub(crate) cached_tokens: Option<u64>,
    pub(crate) raw: Vec<Value>,
}

#[derive(Debug, Clone)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// Meant to be JSON, which it may not be.
    pub arguments: String,
}

impl Conversation {
    pub fn new(instructions: &str, tools: Vec<Tool>, opening: String) -> Self {
        Self { instructions: instructions.to_owned(), tools, turns: vec![Turn::User(opening)] }
    }

    /// Adds the model's turn with a result for each of its calls, in their order.
    pub fn record(&mut self, reply: Reply, results: Vec<String>) {
        debug_assert_eq!(
            reply.calls.len(),
            results.len(),
            "a call without a result makes the next request fail"
        );
        self.turns.push(Turn::Assistant(reply.raw));
        let answers = reply.calls.into_iter().zip(results);
        self.turns.extend(answers.map(|(call, text)| Turn::ToolResult { id: call.id, text }));
    }

    pub fn say(&mut self, text: impl Into<String>) {
        self.turns.push(Turn::User(text.into()));
    }

    /// An estimate, on the high side.
    pub fn tokens(&self) -> u64 {
        let turns = self.turns.iter().map(|turn| match turn {
            Turn::User(text) | Turn::ToolResult { text, .. } => text.len(),
            Turn::Assistant(items) => items.iter().map(visible_bytes).sum(),
        });
        tokens(self.instructions.len() + turns.sum::<usize>())
            + self.tools.iter().map(Tool::tokens).sum::<u64>()
    }

    /// Empties the oldest tool results until it fits, and says whether it does.
    pub(crate) fn shrink_to(&mut self, room: u64) -> bool {
        for at in 0..self.turns.len() {
            if self.tokens() > room
                && let Turn::ToolResult { text, .. } = &mut self.turns[at]
                && text.len() > DROPPED.len()
            {
                *text = DROPPED.into();
            }
        }
        self.tokens() <= room
    }
}

impl Tool {
    pub fn tokens(&self) -> u64 {
        tokens(self.name.len() + self.description.len() + self.parameters.to_string().len())
    }
}

impl Reply {
    pub(crate) fn estimated_tokens(&self) -> u64 {
        tokens(self.raw.iter().map(visible_bytes).sum())
    }
}

/// Encrypted reasoning is far longer than the tokens that it stands for.
fn visible_bytes(item: &Value) -> usize {
    item.to_string().len() - item["encrypted_content"].as_str().map_or(0, str::len)
}

fn tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

/// The JSON object in a model's text, which may have prose or a code fence around it.
pub fn json_object(text: &str) -> Option<Value> {
    let text = text.rsplit("</think>").next()?;
    serde_json::Deserializer::from_str(&text[text.find('{')?..]).into_iter().next()?.ok()
}
