//! No engine: a file of rendered YAML per unit, named so that name order is wave order.

use rayon::prelude::*;

use super::{Deployment, Output, rendered};
use crate::diagnostic::Result;

pub fn write(deployment: &Deployment) -> Result<Output> {
    let last_wave = (0..deployment.units.len()).map(|unit| deployment.graph.wave(unit)).max();
    let digits = last_wave.unwrap_or_default().to_string().len().max(2);
    let files = deployment.units.par_iter().enumerate().map(|(index, unit)| {
        let name = format!("{:0digits$}-{}.yaml", deployment.graph.wave(index), unit.name);
        Ok((name, rendered::stream(&unit.objects)?))
    });
    let environment = deployment.environment;
    let command = match environment.location {
        Some(_) => format!("stackbridge apply {}", environment.name),
        None => {
            let stack = environment.stack.to_string();
            format!("stackbridge apply --stack {}", shlex::try_quote(&stack).unwrap_or_default())
        }
    };
    Ok(Output {
        files: files.collect::<Result<_>>()?,
        connect: vec![command],
        advice: vec!["Or apply the files in name order, and wait for each wave.".to_owned()],
        ..Output::default()
    })
}
