//! Which shard a job is.

use anyhow::{Context, Result, anyhow, bail};
use tamiz_actors::internal::Shard;

/// The variable of the index, its first value, and the variable of the count.
const SHARD_VARIABLES: [(&str, usize, &str); 5] = [
    ("CI_NODE_INDEX", 1, "CI_NODE_TOTAL"),
    ("BUILDKITE_PARALLEL_JOB", 0, "BUILDKITE_PARALLEL_JOB_COUNT"),
    ("CIRCLE_NODE_INDEX", 0, "CIRCLE_NODE_TOTAL"),
    ("JOB_COMPLETION_INDEX", 0, "TAMIZ_SHARD_COUNT"),
    (SLURM_INDEX, 0, "SLURM_ARRAY_TASK_COUNT"),
];
const SLURM_INDEX: &str = "SLURM_ARRAY_TASK_ID";

/// Reads `I/N`, `auto` or `auto/N`.
pub fn shard(text: &str, variable: impl Fn(&str) -> Option<String>) -> Result<Shard> {
    let Some(rest) = text.strip_prefix("auto") else { return text.parse().map_err(|error: String| anyhow!(error)) };
    let number = |name: &str| {
        variable(name)
            .map(|value| value.parse::<usize>().with_context(|| format!("{name} is `{value}`, which is not a number")))
            .transpose()
    };
    let given_count = match rest {
        "" => None,
        _ => Some(
            rest.strip_prefix('/')
                .and_then(|count| count.parse().ok())
                .with_context(|| format!("`{text}` is not a shard; write auto or auto/N"))?,
        ),
    };
    for (index_name, mut first, count_name) in SHARD_VARIABLES {
        let Some(index) = number(index_name)? else { continue };
        let mut step = 1;
        if index_name == SLURM_INDEX {
            first = number("SLURM_ARRAY_TASK_MIN")?.unwrap_or(0);
            step = number("SLURM_ARRAY_TASK_STEP")?.unwrap_or(1).max(1);
        }
        let count = given_count.or(number(count_name)?);
        let count = count.with_context(|| {
            format!("{index_name} is set, but not the number of shards; write --shard auto/N, or set {count_name}")
        })?;
        let index = index.checked_sub(first).map_or(0, |offset| (offset / step).saturating_add(1));
        return Shard::new(index, count).map_err(|error| anyhow!("{error} (from {index_name})"));
    }
    bail!("--shard auto found none of {}; write --shard I/N", SHARD_VARIABLES.map(|(name, ..)| name).join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str, variables: &str) -> Result<String> {
        let variable = |name: &str| {
            variables.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.to_owned()))
        };
        shard(text, variable).map(|shard| shard.to_string())
    }

    #[test]
    fn each_engine_counts_in_its_own_way() {
        let third_of_four = [
            ("auto", "CI_NODE_INDEX=3 CI_NODE_TOTAL=4"),
            ("auto", "BUILDKITE_PARALLEL_JOB=2 BUILDKITE_PARALLEL_JOB_COUNT=4"),
            ("auto", "CIRCLE_NODE_INDEX=2 CIRCLE_NODE_TOTAL=4"),
            ("auto/4", "JOB_COMPLETION_INDEX=2"),
            ("auto", "SLURM_ARRAY_TASK_ID=3 SLURM_ARRAY_TASK_MIN=1 SLURM_ARRAY_TASK_COUNT=4"),
            ("auto", "SLURM_ARRAY_TASK_ID=20 SLURM_ARRAY_TASK_MIN=10 SLURM_ARRAY_TASK_STEP=5 SLURM_ARRAY_TASK_COUNT=4"),
        ];
        for (text, variables) in third_of_four {
            assert_eq!(read(text, variables).unwrap(), "3/4", "{variables}");
        }
    }

    #[test]
    fn a_guess_is_never_made() {
        assert!(read("auto", "").is_err());
        assert!(read("auto", "JOB_COMPLETION_INDEX=2").unwrap_err().to_string().contains("auto/N"));
        assert!(read("0/4", "").is_err());
    }
}
