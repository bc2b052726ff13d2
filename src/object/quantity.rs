//! Kubernetes quantities, which the server rewrites: `0.5` is stored as `500m`.

use serde_json::Value;

const BINARY: [&str; 6] = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
const DECIMAL: [(&str, i32); 9] = [
    ("n", -9),
    ("u", -6),
    ("m", -3),
    ("k", 3),
    ("M", 6),
    ("G", 9),
    ("T", 12),
    ("P", 15),
    ("E", 18),
];

/// Whether both are quantities, and the same amount.
pub fn are_equal(a: &Value, b: &Value) -> bool {
    amount(a)
        .zip(amount(b))
        .is_some_and(|(a, b)| (a - b).abs() <= a.abs() * 1e-12)
}

/// Whether both are quantities, and the first is more.
pub fn exceeds(a: &Value, b: &Value) -> bool {
    amount(a).zip(amount(b)).is_some_and(|(a, b)| a > b)
}

fn amount(value: &Value) -> Option<f64> {
    let Value::String(text) = value else {
        return value.as_f64();
    };
    let binary = (1..)
        .zip(BINARY)
        .map(|(power, it)| (it, 1024f64.powi(power)));
    let decimal = DECIMAL.map(|(suffix, power)| (suffix, 10f64.powi(power)));
    let mut units = binary.chain(decimal).chain([("", 1.0)]);
    units.find_map(|(suffix, unit)| Some(text.strip_suffix(suffix)?.parse::<f64>().ok()? * unit))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in [
            (json!(0.1), json!("100m")),
            (json!("1024Mi"), json!("1Gi")),
            (json!("1e3"), json!("1k")),
            (json!(2), json!("2")),
        ] {
            assert!(are_equal(&a, &b), "{a} {b}");
        }
        for (a, b) in [
            (json!("1G"), json!("1Gi")),
            (json!("1m"), json!("1M")),
            (json!("x"), json!("x")),
        ] {
            assert!(!are_equal(&a, &b), "{a} {b}");
        }
    }
}
