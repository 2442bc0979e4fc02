//! Writes an invented tree of any size, on which growth can be timed.
//!
//!     cargo run --release --example generated_tree -- DIRECTORY OPTIONS FILES
//!
//! As in Linux, drivers sit in menus, depend on a few buses, and select the libraries that they call.

use std::fmt::Write;
use std::path::Path;

const ARCHITECTURES: usize = 21;
const BUSES: usize = 50;
const OPTIONS_PER_MENU: usize = 20;

fn main() -> anyhow::Result<()> {
    let [_, root, options, files] = &Vec::from_iter(std::env::args())[..] else {
        anyhow::bail!("give DIRECTORY OPTIONS FILES")
    };
    let (menus, files) = (options.parse::<usize>()? / OPTIONS_PER_MENU, files.parse::<usize>()?);
    let write = |file: &str, text: &str| {
        let file = Path::new(root).join(file);
        file.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(file, text)
    };
    let mut top = String::from(
        "source \"arch/$(SRCARCH)/Kconfig\"\nconfig MODULES\n\tbool \"Modules\"\n\tmodules\n",
    );
    let (mut top_makefile, mut random) = (String::new(), fastrand::Rng::with_seed(1));
    for bus in 0..BUSES {
        write!(top, "config BUS{bus}\n\ttristate \"Bus\"\n\tdepends on HAVE{}\n", bus % 10)?;
    }
    (0..10).try_for_each(|feature| write!(top, "config HAVE{feature}\n\tbool\n"))?;
    for architecture in 0..ARCHITECTURES {
        let selects = String::from_iter(
            (0..10)
                .filter(|_| random.u8(..4) > 0)
                .map(|feature| format!("\tselect HAVE{feature}\n")),
        );
        write(
            &format!("arch/a{architecture}/Kconfig"),
            &format!("config A{architecture}\n\tdef_bool y\n{selects}"),
        )?;
    }
    for menu in 0..menus {
        let directory = format!("drivers/{}/{menu}", menu / 100);
        writeln!(top, "source \"{directory}/Kconfig\"")?;
        writeln!(top_makefile, "obj-y += {directory}/")?;
        let mut kconfig = format!(
            "config LIB{menu}\n\ttristate\nmenu \"Menu\"\n\tdepends on BUS{}\n",
            random.usize(..BUSES)
        );
        let libraries = [(); OPTIONS_PER_MENU - 1].map(|()| random.usize(..menus));
        for (driver, library) in libraries.iter().enumerate() {
            let bus = random.usize(..BUSES);
            write!(
                kconfig,
                "config D{menu}_{driver}\n\ttristate \"Driver\"\n\tdepends on BUS{bus}\n\tselect LIB{library}\n"
            )?;
        }
        write(&format!("{directory}/Kconfig"), &(kconfig + "endmenu\n"))?;
        write(&format!("include/lib{menu}.h"), &format!("int lib{menu}(void);\n"))?;
        write(
            &format!("{directory}/lib.c"),
            &format!("int lib{menu}(void)\n{{\n\treturn 0;\n}}\nEXPORT_SYMBOL(lib{menu});\n"),
        )?;
        let mut makefile = format!("obj-$(CONFIG_LIB{menu}) += lib.o\n");
        for file in 0..(files / menus).saturating_sub(2) {
            let (driver, bus) = (file % libraries.len(), random.usize(..BUSES));
            let library = libraries[driver];
            writeln!(makefile, "obj-$(CONFIG_D{menu}_{driver}) += f{file}.o")?;
            let body = format!(
                "#ifdef CONFIG_BUS{bus}\n\treturn lib{library}();\n#else\n\treturn 0;\n#endif\n"
            );
            write(
                &format!("{directory}/f{file}.c"),
                &format!("#include <lib{library}.h>\n\nint f{menu}_{file}(void)\n{{\n{body}}}\n"),
            )?;
        }
        write(&format!("{directory}/Makefile"), &makefile)?;
    }
    write("Kconfig", &top)?;
    Ok(write("Makefile", &top_makefile)?)
}
