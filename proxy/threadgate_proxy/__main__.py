from threadgate_proxy.app.cli import main

main(prog_name="threadgate")
