//! `docs/benchmarks.svg`: a bar for each ratio.

use anyhow::Result;

use crate::report::ratio;

const LABELS_WIDTH: f64 = 210.0;
const BARS_WIDTH: f64 = 440.0;
const ROW_HEIGHT: usize = 26;

pub fn publish(title: &str, bars: &[(String, f64)]) -> Result<()> {
    let scale = BARS_WIDTH / bars.iter().map(|(_, value)| *value).fold(1.0, f64::max);
    let bottom = 44 + bars.len() * ROW_HEIGHT;
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 {}" font-family="sans-serif" font-size="14" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="16" y="26" font-weight="bold">{title}</text>
"##,
        bottom + 30
    );
    for (row, (label, value)) in bars.iter().enumerate() {
        let (top, width) = (44 + row * ROW_HEIGHT, value * scale);
        let (baseline, end, shown) = (top + 14, LABELS_WIDTH + width + 6.0, ratio(*value));
        svg += &format!(
            r##"<text x="16" y="{baseline}">{label}</text><rect x="{LABELS_WIDTH}" y="{top}" width="{width:.0}" height="18" rx="2" fill="#2f7d6d"/><text x="{end:.0}" y="{baseline}">{shown}</text>
"##
        );
    }
    let (level, below) = (LABELS_WIDTH + scale, bottom + 16);
    svg += &format!(
        r##"<path d="M{level:.0} 38V{bottom}" stroke="#1f2328" stroke-dasharray="3"/><text x="{level:.0}" y="{below}" text-anchor="middle" font-size="12">the faster peer</text>
</svg>
"##
    );
    Ok(std::fs::write(xtask::workspace().join("docs/benchmarks.svg"), svg)?)
}
