import { render } from 'preact';
import './styles/base.css';

render(<h1>palmtune</h1>, document.getElementById('app')!);
