import { render } from 'preact';
import { connect } from './api/connection';
import { takeKeyFromAddress } from './api/key';
import type { Lab } from './api/types';
import { App } from './app';
import { ExportedLab } from './lab/lab';
import { readAddress } from './route';
import { tuneAfterFirstDownload } from './start/first-run';
import './styles/index.css';

declare global {
  interface Window {
    palmtuneLab?: Lab;
  }
}

// Safari lays its keyboard over the page, and tells only the visual viewport.
function followViewport(viewport: VisualViewport) {
  viewport.addEventListener('resize', () => {
    document.documentElement.style.setProperty('--height', `${viewport.height * viewport.scale}px`);
    if (viewport.scale === 1) scrollTo(0, 0);
    document.activeElement?.scrollIntoView({ block: 'nearest' });
  });
}

function onAddress() {
  takeKeyFromAddress();
  readAddress();
}

onAddress();
addEventListener('hashchange', onAddress);
if (window.visualViewport) followViewport(window.visualViewport);

const root = document.getElementById('app')!;
if (window.palmtuneLab) {
  render(<ExportedLab lab={window.palmtuneLab} />, root);
} else {
  connect();
  tuneAfterFirstDownload();
  render(<App />, root);
}
