//! Each ratio that has a target, as a bar from 1x on a logarithmic axis.

use super::{Row, Target};

const LINE: usize = 24;
const TOP: usize = 48;
/// Where the axis begins, and the width of one doubling.
const LEFT: f64 = 400.0;
const DOUBLING: f64 = 42.0;
const AXIS: [f64; 2] = [1.0 / 32.0, 16.0];

pub fn draw(rows: &[Row]) -> String {
    let bars: Vec<_> = rows.iter().filter_map(bar).collect();
    let height = TOP + LINE * bars.len() + 8;
    let grid = [0.05, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 10.0].map(|ratio| {
        let (x, colour) = (x(ratio), if ratio == 1.0 { "#555" } else { "#ddd" });
        format!(
            r#"<path d="M{x} {TOP}V{height}" stroke="{colour}"/><text x="{x}" y="42" text-anchor="middle">{ratio}x</text>"#
        )
    });
    let bars = (TOP..)
        .step_by(LINE)
        .zip(bars)
        .map(|(y, bar)| format!(r#"<g transform="translate(0 {y})">{bar}</g>"#));
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 850 {height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="8" y="18" font-weight="bold">cloudplug over its baseline: less is better. The thin line is the spread, and the diamond the target.</text>
{}
</svg>
"#,
        Vec::from_iter(grid.into_iter().chain(bars)).join("\n")
    )
}

fn bar(row: &Row) -> Option<String> {
    let (Target::Ratio(target), ratios) = (row.target, row.ratios()?) else { return None };
    let (median, colour) = (ratios.median(), if row.is_met()? { "#4c8fc9" } else { "#e08a2e" });
    let [from, to, least, most, target] =
        [1.0, median, ratios.quantile(0.0), ratios.quantile(1.0), target].map(x);
    let measure = &row.measure;
    Some(format!(
        r#"<text x="392" y="16" text-anchor="end">{measure}</text>
<path d="M{from} 12H{to}" stroke="{colour}" stroke-width="14"/><path d="M{least} 12H{most}" stroke="black"/>
<path d="M{target} 7l5 5-5 5-5-5z" fill="white" stroke="black"/>
<text x="842" y="16" text-anchor="end">{median:.2}x</text>"#
    ))
}

fn x(ratio: f64) -> f64 {
    (LEFT + DOUBLING * (ratio.clamp(AXIS[0], AXIS[1]) / AXIS[0]).log2()).round()
}
