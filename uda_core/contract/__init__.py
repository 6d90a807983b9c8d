"""What sweeps rely on in a method, as checks that anybody can run on theirs."""
