use cubinspect_model::metric::Metric;

/// Inclusive limits on a kernel's values.
#[derive(Clone, Debug, Default)]
pub struct Budgets(Vec<(&'static Metric, f64)>);

impl Budgets {
    pub fn set(&mut self, metric: &'static Metric, limit: f64) {
        self.0.retain(|(other, _)| *other != metric);
        self.0.push((metric, limit));
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&'static Metric, f64)> {
        self.0.iter().copied()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
