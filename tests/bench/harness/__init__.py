"""What every benchmark needs: a daemon, a client, a clock and the hardware."""
