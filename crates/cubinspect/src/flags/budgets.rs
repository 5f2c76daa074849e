//! A flag for each budget in the table of metrics.

use clap::{Arg, ArgMatches, Args, Command, FromArgMatches};
use cubinspect_model::metric::{METRICS, Measure};

/// The budgets that `-h` lists.
const COMMON: [&str; 3] = ["max-registers", "max-spills", "min-occupancy"];

/// The budgets that were given: each flag, and its limit.
#[derive(Debug, Default)]
pub(super) struct BudgetFlags(pub(super) Vec<(&'static str, String)>);

impl Args for BudgetFlags {
    fn augment_args(command: Command) -> Command {
        let flags = METRICS.iter().filter_map(|metric| {
            let (name, measure) = (metric.budget?, metric.measure);
            let (value_name, example) = match measure {
                Measure::Count => ("N", ""),
                Measure::Bytes => ("BYTES", ""),
                Measure::Share => ("SHARE", ", as 0.5 or 50%"),
            };
            let flag = Arg::new(name).long(name).value_name(value_name);
            let flag = flag
                .hide_short_help(!COMMON.contains(&name))
                .help(format!("{}{example}", metric.help))
                .help_heading("Budgets for every kernel");
            Some(flag.value_parser(move |text: &str| measure.parse(text).map(|_| text.to_owned())))
        });
        command.args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        BudgetFlags::augment_args(command)
    }
}

impl FromArgMatches for BudgetFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<BudgetFlags, clap::Error> {
        let mut flags = BudgetFlags::default();
        flags.update_from_arg_matches(matches).map(|()| flags)
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let names = METRICS.iter().filter_map(|metric| metric.budget);
        self.0.extend(names.filter_map(|name| Some((name, matches.get_one(name).cloned()?))));
        Ok(())
    }
}
