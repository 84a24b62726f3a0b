//! The runners' options, on a command line or in config: which take a value, and which cannot change a verdict.

use super::shim;
use crate::seal::among;
use crate::seal::javascript::{Runner, is_code};

/// All lists hold names as [`plain_name`] gives them.
const HARMLESS: &str = "$schema bail ci color colors verbose silent watch watchall watchman maxworkers minworkers \
    maxconcurrency testtimeout timeout timeouts slow slowtestthreshold reporter reporters outputfile json \
    randomize seed showseed logheapusage cache cachedirectory notify notifymode displayname";
const HARMLESS_IN_JEST: &str = "collectcoverage collectcoveragefrom forcecoveragematch runinband detectopenhandles \
    forceexit errorondeprecated expand nostacktrace stacktrace testlocationinresults usestderr watchplugins \
    watchpathignorepatterns workeridlememorylimit workerthreads openhandlestimeout clearmocks restoremocks prettierpath";
const HARMLESS_IN_VITEST: &str = "run ui open api name globals pool pooloptions threads fileparallelism hooktimeout \
    teardowntimeout clearmocks restoremocks unstubenvs unstubglobals hideskippedtests disableconsoleintercept \
    printconsoletrace includetasklocation forcereruntriggers watchexclude watchtriggerpatterns benchmark diff \
    expandsnapshotdiff chaiconfig sequence.shuffle sequence.seed expect.requireassertions detectasyncleaks";
const HARMLESS_IN_MOCHA: &str = "reporteroption reporteroptions diff inlinediffs fulltrace checkleaks forbidonly \
    forbidpending failzero exit parallel jobs sort watchfiles watchignore global globals enablesourcemaps";
const HARMLESS_IN_NODE: &str = "test testreporter testreporterdestination testconcurrency experimentaltestcoverage \
    enablesourcemaps warnings tracewarnings testforceexit";

/// Flags whose value may be the next word.
const VALUED: &str = "config reporter reporters outputfile maxworkers minworkers maxconcurrency testtimeout timeout \
    slow seed cachedirectory coveragedirectory coveragereporters coverageprovider coveragethreshold \
    collectcoveragefrom workeridlememorylimit testnamepattern testpathpattern testpathpatterns testpathignorepatterns \
    testmatch testregex env environment testenvironment rootdir roots root dir projects project selectprojects \
    ignoreprojects shard preset setupfiles setupfilesafterenv globalsetup globalteardown testrunner runner pool mode \
    exclude retry retries require import loader experimentalloader file spec ignore extension grep fgrep jobs \
    reporteroption reporteroptions global globals watchfiles watchignore package nodeoption conditions envfile \
    testreporter testreporterdestination testconcurrency testskippattern testshard testisolation hooktimeout \
    coverage.provider coverage.reporter coverage.include coverage.exclude sequence.seed";

/// An option with its value, or a word by itself, which has no name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Argument {
    pub name: String,
    pub value: Option<String>,
    /// As written.
    pub words: Vec<String>,
}

/// One spelling for `--no-watch-all` and `watchAll`.
pub fn plain_name(written: &str) -> String {
    written.trim_start_matches("--no-").replace('-', "").to_ascii_lowercase()
}

pub fn is_harmless(runner: Runner, name: &str) -> bool {
    let own = match runner {
        Runner::Jest => HARMLESS_IN_JEST,
        Runner::Vitest => HARMLESS_IN_VITEST,
        Runner::Mocha => HARMLESS_IN_MOCHA,
        Runner::NodeTest => HARMLESS_IN_NODE,
    };
    among(HARMLESS, name) || among(own, name) || name.starts_with("coverage") || name.starts_with("testcoverage")
}

fn long_name(runner: Runner, flag: &str) -> String {
    let short = match runner {
        Runner::Jest => "c:config t:testnamepattern w:maxworkers i:runinband b:bail e:expand",
        Runner::Vitest => "c:config t:testnamepattern r:root w:watch",
        Runner::Mocha => {
            "r:require R:reporter O:reporteroption t:timeout s:slow g:grep f:fgrep u:ui j:jobs p:parallel b:bail \
             c:color C:color w:watch n:nodeoption S:sort"
        }
        Runner::NodeTest => "r:require C:conditions",
    };
    let long = short.split_ascii_whitespace().find_map(|pair| pair.strip_prefix(&flag[1..])?.strip_prefix(':'));
    long.map_or_else(|| plain_name(flag), str::to_owned)
}

pub fn parse(runner: Runner, words: &[String]) -> Vec<Argument> {
    let mut arguments = Vec::new();
    let mut words = words.iter().filter(|word| *word != "--").peekable();
    while let Some(word) = words.next() {
        let mut argument = Argument { name: String::new(), value: Some(word.clone()), words: vec![word.clone()] };
        if word.starts_with('-') && word.len() > 1 {
            let (flag, value) = word.split_once('=').map_or((word.as_str(), None), |(flag, value)| (flag, Some(value)));
            argument.name = long_name(runner, flag);
            let takes_value = (among(VALUED, &argument.name) || runner == Runner::Mocha && argument.name == "ui")
                && !flag.starts_with("--no-")
                && (runner, argument.name.as_str()) != (Runner::Vitest, "globals");
            let is_value = |next: &&String| {
                !next.starts_with('-') && takes_value
                    || matches!(next.as_str(), "true" | "false")
                    || next.parse::<u32>().is_ok()
            };
            let next = if value.is_none() { words.next_if(is_value) } else { None };
            argument.words.extend(next.cloned());
            argument.value = value.or(next.map(String::as_str)).map(str::to_owned);
        } else if runner == Runner::Vitest
            && matches!(word.as_str(), "run" | "watch" | "dev")
            && values(&arguments, "").is_empty()
        {
            (argument.name, argument.value) = ("run".to_owned(), None);
        }
        arguments.push(argument);
    }
    arguments
}

/// The values of the option `name`, or with an empty name the words that stand by themselves.
pub fn values<'a>(arguments: &'a [Argument], name: &str) -> Vec<&'a str> {
    arguments.iter().filter(|argument| argument.name == name).filter_map(|argument| argument.value.as_deref()).collect()
}

/// The arguments that bear on which tests run and what passes.
pub fn significant(runner: Runner, arguments: &[Argument]) -> impl Iterator<Item = &Argument> {
    arguments.iter().filter(move |argument| is_significant(runner, argument))
}

pub fn is_significant(runner: Runner, argument: &Argument) -> bool {
    let value = argument.value.as_deref().unwrap_or("");
    let is_own_reporter = argument.name.contains("reporter") && is_code(value);
    !shim::is_entry(value) && (is_own_reporter || !is_harmless(runner, &argument.name))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kept(runner: Runner, line: &str) -> String {
        let arguments = parse(runner, &shlex::split(line).unwrap());
        significant(runner, &arguments).flat_map(|argument| argument.words.clone()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_harmless_flag_takes_only_its_own_value_with_it() {
        assert_eq!(kept(Runner::Jest, "--verbose tests/a -w 2 --coverage -t name"), "tests/a -t name");
        assert_eq!(kept(Runner::Mocha, "-R dot -t 500 -g name --exit test/a"), "-g name test/a");
        assert_eq!(kept(Runner::Vitest, "run --globals unit -u"), "unit -u");
    }
}
