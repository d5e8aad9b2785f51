/* Makes up collisions, some with a Z boson's two muons among the others, and finds the boson again
 * as a peak in the mass of muon pairs. scripts/demo runs it. */
#include "common.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_STRAYS = 4, MOST_MUONS = MOST_STRAYS + 2, BINS = 30, BAR_WIDTH = 56 };

static const double z_mass = 91.19, z_width = 2.5, z_share = 0.15; /* GeV, GeV, of events */
static const double lowest_mass = 60, highest_mass = 120, bin_width = 2;

/* Event e owns the muons offsets[e] to offsets[e + 1] - 1 of each column. */
typedef struct {
    int64_t events, count;
    int64_t *offsets;
    float *pt, *eta, *phi;
    int8_t *charge;
} muon_table;

static double uniform(double low, double high)
{
    return low + (high - low) * drand48();
}

static void add_muon(muon_table *muons, double pt, double eta, double phi, int charge)
{
    muons->pt[muons->count] = (float)pt;
    muons->eta[muons->count] = (float)eta;
    muons->phi[muons->count] = (float)phi;
    muons->charge[muons->count++] = (int8_t)charge;
}

static void add_stray(muon_table *muons)
{
    double pt = 5 - 20 * log(1 - drand48());
    double eta = uniform(-2.4, 2.4);
    double phi = uniform(-M_PI, M_PI);
    add_muon(muons, pt, eta, phi, drand48() < 0.5 ? 1 : -1);
}

/* Two muons back to back, whose mass follows the boson's Breit-Wigner curve. */
static void add_decay(muon_table *muons)
{
    double mass = z_mass + z_width / 2 * tan(uniform(-1.55, 1.55));
    double eta = uniform(-1.2, 1.2);
    double spread = uniform(-1.2, 1.2);
    double phi = uniform(0, M_PI), pt = mass / (2 * cosh(spread));
    add_muon(muons, pt, eta + spread, phi, 1);
    add_muon(muons, pt, eta - spread, phi - M_PI, -1);
}

static void *shared_column(arrayd_client *client, size_t size)
{
    void *column = arrayd_shared_alloc(client, size);
    if (!column)
        fail("%s", arrayd_error(client));
    return column;
}

static muon_table generate(arrayd_client *client, int64_t events)
{
    size_t room = events * MOST_MUONS;
    muon_table muons = {.events = events};
    muons.offsets = shared_column(client, (events + 1) * sizeof *muons.offsets);
    muons.pt = shared_column(client, room * sizeof *muons.pt);
    muons.eta = shared_column(client, room * sizeof *muons.eta);
    muons.phi = shared_column(client, room * sizeof *muons.phi);
    muons.charge = shared_column(client, room * sizeof *muons.charge);

    srand48(1);
    for (int64_t event = 0; event < events; event++) {
        for (long strays = lrand48() % (MOST_STRAYS + 1); strays > 0; strays--)
            add_stray(&muons);
        if (drand48() < z_share)
            add_decay(&muons);
        muons.offsets[event + 1] = muons.count;
    }
    return muons;
}

static void upload(arrayd_client *client, const muon_table *m)
{
    arrayd_array offsets = arrayd_vector(ARRAYD_INT64, m->offsets, m->events + 1);
    check(client, arrayd_put(client, "events", offsets));
    check(client, arrayd_put(client, "pt", arrayd_vector(ARRAYD_FLOAT32, m->pt, m->count)));
    check(client, arrayd_put(client, "eta", arrayd_vector(ARRAYD_FLOAT32, m->eta, m->count)));
    check(client, arrayd_put(client, "phi", arrayd_vector(ARRAYD_FLOAT32, m->phi, m->count)));
    check(client, arrayd_put(client, "charge", arrayd_vector(ARRAYD_INT8, m->charge, m->count)));
}

/* One program and one round trip. Fills the bins, and returns the fullest. */
static int64_t analyse(arrayd_client *client, int64_t counts[BINS])
{
    arrayd_request *run = arrayd_request_new("run");
    arrayd_add_step(run, "combinations offsets=events k=2 out={i0=i, i1=j}");
    arrayd_add_step(run, "eval expr=%s vars={pt, eta, phi, charge, i, j} out={mass, opposite}",
                    "mass = sqrt(2*pt[i]*pt[j] * (cosh(eta[i] - eta[j]) - cos(phi[i] - phi[j])));"
                    "opposite = charge[i] != charge[j];"
                    "mass, opposite");
    arrayd_add_step(run, "histogram x=mass mask=opposite bins=%d lo=%g hi=%g out=counts", BINS,
                    lowest_mass, highest_mass);
    arrayd_add_step(run, "index x=counts at=[{start=1, stop=-2}] out=counts");
    arrayd_add_step(run, "reduce x=counts op=argmax out=peak");
    arrayd_add(run, "outputs=[counts, peak]");

    const arrayd_value *reply;
    arrayd_send_request(client, run);
    check(client, arrayd_wait(client, &reply));
    arrayd_request_free(run);
    copy_output(reply, "counts", counts, BINS * sizeof *counts);
    return arrayd_as_int(arrayd_field(reply, "peak"));
}

static double bin_start(int64_t bin)
{
    return lowest_mass + (double)bin * bin_width;
}

static void draw(const int64_t counts[BINS], int64_t peak)
{
    puts("\n GeV    pairs");
    for (int bin = 0; bin < BINS; bin++) {
        printf("%4.0f %8" PRId64 " ", bin_start(bin), counts[bin]);
        for (int64_t drawn = 0; drawn * counts[peak] < counts[bin] * BAR_WIDTH; drawn++)
            putchar('#');
        putchar('\n');
    }
    printf("\nThe peak is at %g to %g GeV; the Z boson's mass is %g GeV.\n", bin_start(peak),
           bin_start(peak + 1), z_mass);
}

int main(int argc, char **argv)
{
    if (argc > 2)
        fail("usage: %s [EVENTS]", argv[0]);
    int64_t events = argc == 2 ? parse_count("EVENTS", argv[1], 100000000) : 1000000;

    arrayd_client *client = connect_to_daemon();
    muon_table muons = generate(client, events);
    upload(client, &muons);
    double started = now_ms();
    int64_t counts[BINS], peak = analyse(client, counts);
    double elapsed = now_ms() - started;

    const arrayd_value *hello;
    check(client, arrayd_call(client, &hello, "hello"));
    printf("%" PRId64 " events with %" PRId64 " muons, analysed in %.1f ms on the %s back end\n",
           events, muons.count, elapsed, arrayd_as_text(arrayd_field(hello, "backend")));
    draw(counts, peak);
    arrayd_close(client);
    return 0;
}
