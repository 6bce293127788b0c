//! Runs `examples/rules/bottling.chk` against a simulated bottling line, in virtual time.
//!
//! ```text
//! cargo run -p agent-tk-chunks --example bottling -- [SEED]
//! ```

mod line;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let seed = std::env::args().nth(1).map_or(Ok(1), |seed| seed.parse())?;
    let line = line::run(seed, |time, event| println!("{time:6.1} s  {event}"))?;
    println!("shipped boxes of {:?} bottles; {} went in the bin", line.shipped, line.binned);
    Ok(())
}
