import { signal } from '@preact/signals';
import { useState } from 'preact/hooks';
import { call, refresh, Refusal, failureOf } from '../api/client';
import { useAction, useQuery, type Query } from '../api/hooks';
import type { Lab, LabEntry } from '../api/types';
import { capital, count, facts, figure, moment } from '../format';
import { go, route } from '../route';
import { FileButton } from '../ui/buttons';
import { Segments } from '../ui/fields';
import { Empty, Group, Page, Row, Stat } from '../ui/layout';
import { Answer, Notice, Problem } from '../ui/notice';
import { EntryPage, modelOf } from './entry';

const shelves = ['this device', 'imported', 'published'] as const;
type Shelf = (typeof shelves)[number];

const chosenShelf = signal<Shelf | undefined>(undefined);

const whenEmpty = {
  'this device': 'Every tune and test is kept here, with all its samples.',
  imported: 'Results from other devices appear here, from palmtune or PocketTune.',
  published: 'This build has no published figures.',
};

const entriesOn = (lab: Lab, shelf: Shelf) =>
  shelf === 'published'
    ? lab.published
    : lab.results.filter(({ local }) => !!local === (shelf === 'this device'));

const idOf = (lab: Lab, entry: LabEntry) =>
  entry.number?.toString() ?? `published-${lab.published.indexOf(entry) + 1}`;

/** The best figure of the run's last test of speed, which is decode if it has that. */
function Headline({ entry: { ladders } }: { entry: LabEntry }) {
  const ladder = ladders.findLast(({ unit }) => unit === 'tokens/s');
  const best = ladder?.rungs.at(-1);
  if (!ladder || !best) return null;
  return (
    <Stat value={figure(best.mean)} label={ladder.test.startsWith('pp') ? 'prefill' : 'tok/s'} />
  );
}

function Entries({ lab, entries }: { lab: Lab; entries: LabEntry[] }) {
  return [...new Set(entries.map(({ device }) => device.name))].map((name) => (
    <Group key={name} title={name}>
      {entries
        .filter(({ device }) => device.name === name)
        .map((entry) => (
          <Row
            key={idOf(lab, entry)}
            title={modelOf(entry)}
            detail={facts(entry.credit ? 'llama.cpp' : capital(entry.kind), moment(entry.time))}
            onClick={() => go(`lab/${idOf(lab, entry)}`)}
          >
            <Headline entry={entry} />
          </Row>
        ))}
    </Group>
  ));
}

function Import() {
  const { run, busy, failure } = useAction();
  const [report, setReport] = useState<string>();
  // A file that is refused does not keep the others out.
  const importAll = async (files: File[]) => {
    const problems = [];
    let added = 0;
    for (const file of files) {
      try {
        if ((await call<{ added: boolean }>('POST', 'results', file)).added) added++;
      } catch (error) {
        problems.push(`${file.name}: ${failureOf(error).message}`);
      }
    }
    const known = files.length - added - problems.length;
    setReport(
      facts(added > 0 && `Added ${count(added, 'result')}`, known > 0 && `${known} already here`),
    );
    refresh();
    if (problems.length) throw new Refusal({ code: null, message: problems.join('; ') });
  };
  return (
    <>
      <FileButton multiple disabled={busy} onFiles={(files) => run(importAll(files))}>
        Import results
      </FileButton>
      {report && <Notice>{report}</Notice>}
      <Problem failure={failure} />
    </>
  );
}

function Shelves({ lab, canImport }: { lab: Lab; canImport: boolean }) {
  const shelf =
    chosenShelf.value ?? shelves.find((shelf) => entriesOn(lab, shelf).length) ?? 'this device';
  const entries = entriesOn(lab, shelf);
  return (
    <>
      <Segments
        label="Results"
        options={shelves}
        value={shelf}
        onChange={(shelf) => (chosenShelf.value = shelf)}
      />
      {entries[0]?.credit && <p class="muted note">Figures of {entries[0].credit}.</p>}
      {canImport && shelf === 'imported' && <Import />}
      <Entries lab={lab} entries={entries} />
      {!entries.length && (
        <Empty icon="lab" title="No results yet">
          <p>{whenEmpty[shelf]}</p>
        </Empty>
      )}
    </>
  );
}

function LabView({ query, canImport }: { query: Query<Lab>; canImport: boolean }) {
  const lab = query.data;
  const opened =
    lab &&
    [...lab.results, ...lab.published].find((entry) => idOf(lab, entry) === route.value.item);
  if (opened) return <EntryPage entry={opened} />;
  return (
    <Page title="Lab">
      <Answer to={query}>{(lab) => <Shelves lab={lab} canImport={canImport} />}</Answer>
    </Page>
  );
}

export const LabTab = () => <LabView query={useQuery<Lab>('lab')} canImport />;

/** The static site that `lab export` writes. */
export const ExportedLab = ({ lab }: { lab: Lab }) => (
  <main class="exported">
    <LabView query={{ data: lab }} canImport={false} />
  </main>
);
