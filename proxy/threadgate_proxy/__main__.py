from threadgate_proxy.cli import main

main(prog_name="threadgate")
