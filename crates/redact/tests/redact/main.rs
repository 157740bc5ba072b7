mod corpus;
mod records;
mod text;

fn redactor() -> inquest_redact::Redactor {
    inquest_redact::Redactor::new("a test key")
}
