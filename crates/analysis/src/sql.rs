//! SQL statements without their values, so that all the runs of one statement read alike.

const VERBS: [&str; 7] = ["SELECT ", "INSERT ", "UPDATE ", "DELETE ", "WITH ", "MERGE ", "CALL "];
const BEFORE_TABLE: [&str; 3] = ["from", "into", "update"];

/// With `?` for each literal and parameter, and one for a list of them. Nothing for text that is not SQL.
pub fn shape(statement: &str) -> Option<String> {
    let statement = statement.split_whitespace().collect::<Vec<_>>().join(" ");
    let is_verb = |verb: &&str| statement.get(..verb.len()).is_some_and(|it| it.eq_ignore_ascii_case(verb));
    VERBS.iter().any(is_verb).then_some(())?;
    let is_word = |next: char| next.is_alphanumeric() || "_$%".contains(next);
    let (mut shape, mut rest) = (String::new(), statement.as_str());
    while let Some(first) = rest.chars().next() {
        let (length, is_value) = match first {
            '\'' => (rest[1..].find('\'').map_or(rest.len(), |end| end + 2), true),
            _ if is_word(first) => {
                let is_number = first.is_ascii_digit();
                let end =
                    rest.find(|next| !(is_word(next) || is_number && next == '.')).unwrap_or(rest.len());
                (end, is_number || "$%".contains(first) && end > 1)
            }
            _ => (first.len_utf8(), first == '?'),
        };
        match shape.trim_end_matches([',', ' ']).len() {
            end if is_value && shape[..end].ends_with('?') => shape.truncate(end),
            _ => shape += if is_value { "?" } else { &rest[..length] },
        }
        rest = &rest[length..];
    }
    Some(shape)
}

/// The statement that a database's log line quotes.
pub fn quoted_in(line: &str) -> Option<String> {
    shape(&line[VERBS.iter().filter_map(|verb| line.find(verb)).min()?..])
}

/// The first table that it reads or writes.
pub fn table(shape: &str) -> Option<&str> {
    let words: Vec<&str> = shape.split(' ').collect();
    let named =
        words.windows(2).filter(|pair| BEFORE_TABLE.iter().any(|it| it.eq_ignore_ascii_case(pair[0])));
    let mut names = named.filter_map(|pair| pair[1].split(['(', ')', ',', ';']).next());
    names.find(|name| !name.is_empty() && *name != "?").map(|name| name.trim_matches(['"', '`']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_go_and_names_stay() {
        for (statement, expected, first) in [
            (
                "SELECT a1 FROM t2 WHERE n = 'O''Hara' AND x > 1.5",
                "SELECT a1 FROM t2 WHERE n = ? AND x > ?",
                "t2",
            ),
            (
                "select *\n from (select id from s.u where id in (1, 2,3))",
                "select * from (select id from s.u where id in (?))",
                "s.u",
            ),
            ("INSERT INTO \"log\"(a, b) VALUES ($1, %s)", "INSERT INTO \"log\"(a, b) VALUES (?)", "log"),
            (
                "UPDATE seats SET n = n % 2 WHERE who = 'unclosed",
                "UPDATE seats SET n = n % ? WHERE who = ?",
                "seats",
            ),
        ] {
            let shape = shape(statement).unwrap();
            assert_eq!((shape.as_str(), table(&shape)), (expected, Some(first)));
        }
        assert_eq!(shape("HGET cart-ab12 items"), None);
        assert_eq!(
            quoted_in("timeout\nSTATEMENT:  DELETE FROM x WHERE a = 7").unwrap(),
            "DELETE FROM x WHERE a = ?"
        );
    }
}
