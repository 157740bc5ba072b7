//! What has been spent today (UTC), kept in a file so that a restart does not refill the budget.

use std::{
    fs,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use jiff::{Timestamp, civil::Date, tz::TimeZone};
use serde::{Deserialize, Serialize};

use crate::budget::Spend;

const FORMAT: u32 = 1;

pub struct Daily {
    file: Option<PathBuf>,
    day: Mutex<Day>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Day {
    format: u32,
    date: Date,
    #[serde(flatten)]
    spent: Spend,
}

impl Daily {
    pub fn new(folder: Option<&Path>) -> Self {
        Self { file: folder.map(|folder| folder.join("budget.json")), day: Mutex::default() }
    }

    /// Blocks. Where the file cannot be read or written nothing may be spent, or a crash loop would spend without end.
    pub fn update(&self, change: impl FnOnce(Spend) -> Result<Spend, String>) -> Result<(), String> {
        let mut day = self.day.lock().unwrap_or_else(PoisonError::into_inner);
        let broken =
            |error| format!("the daily budget cannot be kept in the data folder's budget.json: {error}");
        if let Some(file) = &self.file {
            *day = read(file).map_err(broken)?;
        }
        // A clock that is set back must not refill it either.
        let date = TimeZone::UTC.to_datetime(Timestamp::now()).date();
        let is_current = day.date == date || day.date.yesterday().is_ok_and(|before| before == date);
        let (date, spent) = if is_current { (day.date, day.spent) } else { (date, Spend::default()) };
        *day = Day { format: FORMAT, date, spent: change(spent)? };
        self.file.as_ref().map_or(Ok(()), |file| write(file, &day).map_err(broken))
    }
}

fn read(file: &Path) -> io::Result<Day> {
    let stored: serde_json::Value = match fs::read(file) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Day::default()),
        bytes => serde_json::from_slice(&bytes?)?,
    };
    if stored["format"] != FORMAT {
        return Err(io::Error::other(format!(
            "its format is {}, and this Inquest reads {FORMAT}",
            stored["format"]
        )));
    }
    Ok(serde_json::from_value(stored)?)
}

fn write(file: &Path, day: &Day) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    draft.write_all(&serde_json::to_vec(day)?)?;
    draft.as_file().sync_all()?;
    draft.persist(file)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_file_that_release_0_1_0_wrote_is_read() {
        let day = read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/0.1.0/budget.json")).unwrap();
        assert_eq!(
            (day.date, day.spent.tokens, day.spent.cost),
            (jiff::civil::date(2027, 1, 4), 1234, 0.00685)
        );
    }
}
