//! Writes a database of invented builds, on which `campaign report` can be timed.
//!
//!     cargo run --release --example generated_campaign -- FILE BUILDS OPTIONS
//!
//! Bug n needs the options 3n and 3n + 1 on, and 3n + 2 off. One build in 200 fails at random.

use coroner::campaign::{Database, Outcome, Record, Role, Setup};
use coroner::kconfig::dotconfig::Answers;

const BUGS: usize = 40;

fn main() -> anyhow::Result<()> {
    let [_, file, builds, options] = &Vec::from_iter(std::env::args())[..] else {
        anyhow::bail!("give FILE BUILDS OPTIONS")
    };
    let (builds, options): (usize, usize) = (builds.parse()?, options.parse()?);
    let (database, mut random) = (Database::create(file.as_ref())?, fastrand::Rng::with_seed(1));
    let names =
        Vec::from_iter((0..options.max(3 * BUGS)).map(|number| format!("OPTION_{number}").into()));
    database.atomically(|| {
        let setup = database.setup_id(&Setup::default())?;
        for build in 0..builds {
            let density =
                |option: usize| if option < 3 * BUGS { 0.04 + option as f64 / 2000.0 } else { 0.4 };
            let is_on =
                Vec::from_iter((0..names.len()).map(|option| random.f64() < density(option)));
            let mut values = Answers::default();
            for (&name, _) in names.iter().zip(&is_on).filter(|(_, is_on)| **is_on) {
                values.set(name, if random.bool() { "y" } else { "m" });
            }
            let bug = (0..BUGS).find(|bug| is_on[3 * bug..][..3] == [true, true, false]);
            let noise =
                (random.usize(..200) == 0).then(|| format!("noise {}", random.usize(..200)));
            let message = bug.map(|bug| format!("bug {bug}")).or(noise);
            let outcome = if message.is_some() { Outcome::BuildFailed } else { Outcome::Passed };
            database.add(
                setup,
                Role::Sample,
                &build.to_string(),
                &Record { outcome, message, ..Record::skipped(values) },
            )?;
        }
        Ok(())
    })
}
