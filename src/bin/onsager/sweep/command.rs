//! Putting an axis's value into a command line.

use std::ops::Range;

use super::SweepError;

/// Sets the flag `name`, or with `flag.key` the key inside that flag's part.
pub fn set(arguments: &mut Vec<String>, name: &str, value: &str) -> Result<(), SweepError> {
    let (flag, key) = (name.split_once('.')).map_or((name, None), |(flag, key)| (flag, Some(key)));
    let (place, current) = find(arguments, flag);
    let value = match (key, current) {
        (None, _) => value.to_owned(),
        (Some(key), Some(part)) => with_key(part, key, value),
        (Some(key), None) => {
            let (flag, key) = (flag.to_owned(), key.to_owned());
            return Err(SweepError::MissingPart { flag, key });
        }
    };
    // On its own, a negative number would be read as a flag.
    let words = if value.starts_with('-') {
        vec![format!("--{flag}={value}")]
    } else {
        vec![format!("--{flag}"), value]
    };
    arguments.splice(place, words);
    Ok(())
}

/// The arguments on one line, quoted for a shell where they need it.
pub fn line(arguments: &[String]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_.,:=/+".contains(c);
    let quoted = |word: &String| {
        if !word.is_empty() && word.chars().all(is_plain) {
            word.clone()
        } else {
            format!("'{}'", word.replace('\'', r"'\''"))
        }
    };
    arguments.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

/// The arguments that give the flag, or else the place to add it, and its value. Of a repeated
/// flag, it is the last that counts.
fn find<'a>(arguments: &'a [String], flag: &str) -> (Range<usize>, Option<&'a str>) {
    let flag = format!("--{flag}");
    let end = arguments.iter().take_while(|word| *word != "--").count();
    for (at, word) in arguments[..end].iter().enumerate().rev() {
        match (word.split_once('='), arguments.get(at + 1)) {
            (Some((name, value)), _) if name == flag => return (at..at + 1, Some(value)),
            _ if *word != flag => {}
            (_, Some(value)) if !value.starts_with("--") => return (at..at + 2, Some(value)),
            _ => return (at..at + 1, None),
        }
    }
    (end..end, None)
}

fn with_key(part: &str, key: &str, value: &str) -> String {
    let (name, settings) = part.split_once(':').unwrap_or((part, ""));
    let setting = format!("{key}={value}");
    let mut settings: Vec<&str> = settings.split_terminator(',').collect();
    let has_key = |old: &&mut &str| old.split('=').next().map(str::trim) == Some(key);
    match settings.iter_mut().find(has_key) {
        Some(old) => *old = &setting,
        None => settings.push(&setting),
    }
    format!("{name}:{}", settings.join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(command: &str, name: &str, value: &str) -> String {
        let mut arguments = command.split(' ').map(String::from).collect();
        set(&mut arguments, name, value).unwrap();
        line(&arguments)
    }

    #[test]
    fn a_flag_is_added_or_replaced() {
        assert_eq!(after("run --no-errors", "n", "1"), "run --no-errors --n 1");
        assert_eq!(after("run --n 5 --trace", "n", "1"), "run --n 1 --trace");
        assert_eq!(after("run --n=5 --trace", "n", "1"), "run --n 1 --trace");
        assert_eq!(after("run --n --trace", "n", "1"), "run --n 1 --trace");
        assert_eq!(after("run --n 4 --n 5", "n", "1"), "run --n 4 --n 1");
        assert_eq!(after("run -- --n", "n", "-1"), "run --n=-1 -- --n");
    }

    #[test]
    fn a_key_is_added_or_replaced() {
        assert_eq!(after("--p a", "p.k", "1"), "--p a:k=1");
        assert_eq!(after("--p=a:kk=2", "p.k", "1"), "--p a:kk=2,k=1");
        assert_eq!(after("--p a:k=2,v=3", "p.k", "-1"), "--p a:k=-1,v=3");
    }

    #[test]
    fn awkward_words_are_quoted() {
        assert_eq!(after("fit", "target", "it's a"), r"fit --target 'it'\''s a'");
    }
}
