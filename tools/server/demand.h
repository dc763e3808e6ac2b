/* Whether the machine can keep some listeners in sound: the processor-demand test of
 * earliest-deadline scheduling (Baruah, Rosier and Howell, 1990).
 *
 * Work is in machine seconds, which are seconds of all the server's threads. */
#ifndef UTTER_SERVER_DEMAND_H
#define UTTER_SERVER_DEMAND_H

/* What one listener needs. Sound is in seconds. */
typedef struct demand {
    double cost;  /* work for a second of its sound */
    double lead;  /* time until it runs out */
    double left;  /* sound yet to be made */
    double burst; /* the most sound that must be made before any of that is heard */
    double next;  /* the burst that comes next, if it is known; otherwise 0 */
    double spent; /* work already done on that burst */
    const struct demand *link;
} demand;

/* The least time to spare, over all deadlines from `from` to `until` seconds ahead, if `capacity`
 * machine seconds pass each second. Below 0, a listener will hear a gap. */
double demand_slack(const demand *list, double capacity, double from, double until);

#endif
