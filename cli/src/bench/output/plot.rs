//! Results against a size or a count, as SVG.

use std::path::Path;
use std::{fs, io};

use anyhow::{Error, Result, anyhow, ensure};
use plotters::prelude::*;
use rustix::fs::{Access, access};
use rustix::io::Errno;

use crate::bench::load::format_size;

const PIXELS: (u32, u32) = (720, 420);
const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(0x1f, 0x5f, 0xa8);

pub struct Chart {
    pub title: String,
    pub conditions: String,
    pub axis: Axis,
    pub unit: &'static str,
    pub points: Vec<(usize, f64)>,
}

/// What the figures are drawn against.
#[derive(Clone, Copy)]
pub struct Axis {
    pub name: &'static str,
    pub label: fn(usize) -> String,
}

impl Axis {
    pub const MESSAGE_SIZE: Self = Self {
        name: "message size",
        label: format_size,
    };
}

/// Refuses a file that will not do, before the time is spent. It leaves the file as it is.
pub fn check(file: &Path) -> Result<()> {
    let ending = file.extension().map(|it| it.to_ascii_lowercase());
    ensure!(
        ending.is_none_or(|it| it == "svg") || file.is_dir(),
        "a plot is SVG, so it cannot be {file:?}; give --plot a name that ends in .svg"
    );
    let folder = file.parent().filter(|it| !it.as_os_str().is_empty());
    let writable = match file.exists() {
        true if file.is_dir() => Err(Errno::ISDIR),
        true => access(file, Access::WRITE_OK),
        false => access(folder.unwrap_or(Path::new(".")), Access::WRITE_OK),
    };
    writable.map_err(|error| unwritable(file, &error.into()))
}

pub fn write(chart: &Chart, file: &Path) -> Result<()> {
    fs::write(file, draw(chart)?).map_err(|error| unwritable(file, &error))
}

fn unwritable(file: &Path, error: &io::Error) -> Error {
    anyhow!("cannot write {file:?}: {error}; give --plot another file")
}

fn draw(chart: &Chart) -> Result<String> {
    // Sizes go by their logarithm, so the axis has whole numbers at the powers of two.
    let point = |&(size, value): &(usize, f64)| ((size as f64).log2(), value);
    let mut points = Vec::from_iter(chart.points.iter().map(point));
    points.sort_by(|left, right| left.0.total_cmp(&right.0));
    let (mut left, mut right, mut top) = (f64::MAX, 0.0_f64, 0.0_f64);
    for &(x, y) in &points {
        (left, right, top) = (left.min(x), right.max(x), top.max(y));
    }
    let powers = left.floor() - 0.5..right.ceil() + 0.5;

    let mut svg = String::new();
    {
        let area = SVGBackend::with_string(&mut svg, PIXELS).into_drawing_area();
        area.fill(&WHITE)?;
        let area = area.margin(10, 10, 10, 20);
        let area = area.titled(&chart.title, (FONT, 22))?;
        let mut plot = ChartBuilder::on(&area)
            .caption(&chart.conditions, (FONT, 15))
            .x_label_area_size(45)
            .y_label_area_size(70)
            .build_cartesian_2d(powers, 0.0..top * 1.1)?;
        plot.configure_mesh()
            .max_light_lines(0)
            .x_desc(chart.axis.name)
            .x_label_formatter(&|power| match power.fract() == 0.0 {
                true => (chart.axis.label)(1 << *power as u32),
                false => String::new(),
            })
            .y_desc(chart.unit)
            .label_style((FONT, 13))
            .draw()?;
        plot.draw_series(LineSeries::new(points.clone(), INK.stroke_width(2)))?;
        let marks = points.iter();
        plot.draw_series(marks.map(|point| Circle::new(*point, 4, INK.filled())))?;
        area.present()?;
    }
    Ok(svg)
}
