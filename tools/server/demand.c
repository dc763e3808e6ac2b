#include "server/demand.h"

#include <math.h>

/* The work that must be done within t seconds. */
static double work_due(const demand *d, double t)
{
    if (t < d->lead) return 0;
    const double sound = t < d->lead + d->next ? d->next : t - d->lead + d->burst;
    return fmax(0, d->cost * fmin(sound, d->left) - d->spent);
}

static double slack_at(const demand *list, double capacity, double t)
{
    double work = 0;
    for (const demand *d = list; d; d = d->link)
        work += work_due(d, t);
    return t - work / capacity;
}

/* Slack is linear between the times at which some listener's demand jumps or levels off. */
double demand_slack(const demand *list, double capacity, double from, double until)
{
    double least = INFINITY;
    for (const demand *d = list; d; d = d->link) {
        const double corners[] = { 0, d->next, fmax(0, d->left - d->burst) };
        for (int i = 0; i < 3; i++) {
            const double t = d->lead + corners[i];
            if (t >= from && t < until) least = fmin(least, slack_at(list, capacity, t));
        }
    }
    return least;
}
