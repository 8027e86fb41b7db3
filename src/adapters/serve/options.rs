//! Picks, from the user's arguments for a runner, those that another command of the same tool takes too.

/// The `switches`, and the options of `with_value` with their values, that stand before `--`.
pub fn pick(args: &[String], switches: &[&str], with_value: &[&str]) -> Vec<String> {
    let (mut picked, mut args) = (Vec::new(), args.iter().take_while(|arg| *arg != "--"));
    while let Some(arg) = args.next() {
        let name = arg.split_once('=').map_or(arg.as_str(), |(name, _)| name);
        if switches.contains(&name) || with_value.contains(&name) {
            picked.push(arg.clone());
        }
        if with_value.contains(&arg.as_str()) {
            picked.extend(args.next().cloned());
        }
    }
    picked
}

pub fn has_any(args: &[String], names: &[&str]) -> bool {
    !pick(args, names, &[]).is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::adapters::serve::words;

    #[test]
    fn values_stay_with_their_options() {
        let args = words(["filter", "-F", "a", "--locked", "--other", "-F=b", "--", "--locked"]);
        assert_eq!(pick(&args, &["--locked"], &["-F"]), ["-F", "a", "--locked", "-F=b"]);
    }
}
