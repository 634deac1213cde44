from taskdenoise.cli import main

main(prog_name="taskdenoise")
