//! What is known of a figure before it is measured.

/// One figure.
pub struct Row {
    /// The arguments of `viaduct bench`.
    pub command: &'static str,
    /// The best that any card could do.
    pub limit: f64,
    pub target: Option<f64>,
    /// The table of `docs/performance.md` that shows it, and under what name.
    pub place: Option<(&'static str, &'static str)>,
    /// Its name in the README, if it is a headline.
    pub headline: Option<&'static str>,
    /// Further columns to show. Each has words, in which `#` stands for its value.
    pub details: &'static [(&'static str, &'static str)],
    /// Whether only `make soak` measures it again. `make test` still checks its record.
    pub is_long: bool,
}

/// A figure for each of several sizes, with a table and a plot that are named after the command.
pub struct Sweep {
    pub command: &'static str,
    /// The heading of the sizes.
    pub what: &'static str,
    pub limit: fn(size: usize) -> f64,
    pub is_long: bool,
}

impl Row {
    pub const fn new(command: &'static str, limit: f64) -> Self {
        Self {
            command,
            limit,
            target: None,
            place: None,
            headline: None,
            details: &[],
            is_long: false,
        }
    }

    pub const fn shown(mut self, table: &'static str, name: &'static str) -> Self {
        self.place = Some((table, name));
        self
    }

    pub const fn target(mut self, target: f64) -> Self {
        self.target = Some(target);
        self
    }

    pub const fn headline(mut self, name: &'static str) -> Self {
        self.headline = Some(name);
        self
    }

    pub const fn details(mut self, details: &'static [(&'static str, &'static str)]) -> Self {
        self.details = details;
        self
    }

    pub const fn long(mut self) -> Self {
        self.is_long = true;
        self
    }

    /// Whether `figure` is as good as `mark`, or better.
    pub fn reaches(&self, figure: f64, mark: f64) -> bool {
        match self.command.starts_with("latency") {
            true => figure <= mark,
            false => figure >= mark,
        }
    }
}

impl Sweep {
    pub fn row(&self, size: usize) -> Row {
        Row::new(self.command, (self.limit)(size))
    }
}
