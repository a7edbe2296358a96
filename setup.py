"""Everything else about the package is in pyproject.toml."""

from compileall import compile_dir

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildPy(build_py):
    """pip byte-compiles a normal install but not an editable one.

    Where Python may not cache bytecode, as in many containers, each run would compile the source again.
    """

    def run(self) -> None:
        super().run()
        for folder in self.package_dir.values() if self.editable_mode else ():
            compile_dir(folder, quiet=2)


setup(cmdclass={"build_py": BuildPy})
